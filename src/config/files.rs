//! Finds and reads the configuration and its rule files.

use std::path::{Path, PathBuf};

use engine::{
    RuleSet, RuleSetBuilder,
    file::{Document, FileError},
};

use super::{Config, DEFAULT_PATH};

/// Where the configuration and the rules are read from.
#[derive(Clone)]
pub struct ConfigFiles {
    pub config: Option<PathBuf>,
    /// From the command line. They replace the configuration's rules.
    rule_files: Vec<PathBuf>,
}

pub struct Loaded {
    pub config: Config,
    pub rules: RuleSet,
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// No file has any rules, so the starter rules apply.
    pub is_starter: bool,
}

impl ConfigFiles {
    pub fn new(config: Option<PathBuf>, rule_files: Vec<PathBuf>) -> Self {
        Self {
            config: config
                .or_else(|| Some(DEFAULT_PATH.into()).filter(|path: &PathBuf| path.exists())),
            rule_files,
        }
    }

    pub fn without_config(rule_files: Vec<PathBuf>) -> Self {
        Self {
            config: None,
            rule_files,
        }
    }

    pub fn config(&self) -> Result<Config, FileError> {
        Ok(self
            .read_config()?
            .map(|(config, _)| config)
            .unwrap_or_default())
    }

    /// For a command that sends nothing, and so does not care which channels a rule names.
    pub fn load(&self) -> Result<Loaded, FileError> {
        self.load_checking(|_| None)
    }

    /// For a command that needs no setting: given rule files, it does not read the configuration at
    /// all.
    pub fn load_rules(&self) -> Result<RuleSet, FileError> {
        let config = self.config.clone().filter(|_| self.rule_files.is_empty());
        Ok(Self {
            config,
            ..self.clone()
        }
        .load()?
        .rules)
    }

    /// `channels` says which channels a rule may name.
    pub fn load_checking(
        &self,
        channels: impl FnOnce(&Config) -> Option<Vec<String>>,
    ) -> Result<Loaded, FileError> {
        let (mut config, document) = self
            .read_config()?
            .map_or((Config::default(), None), |(config, file)| {
                (config, Some(file))
            });
        let channels = channels(&config);
        let mut collector = channels
            .as_deref()
            .map_or_else(RuleSetBuilder::default, RuleSetBuilder::for_channels);
        let (mut inline, mut rule_files) =
            (std::mem::take(&mut config.rule), config.rule_files.clone());
        if !self.rule_files.is_empty() {
            (inline, rule_files) = (Vec::new(), self.rule_files.clone());
        }
        let is_starter = inline.is_empty() && rule_files.is_empty();
        if let Some(document) = &document {
            collector.add(document, inline)?;
        }
        rule_files
            .iter()
            .try_for_each(|path| collector.add_file(&Document::read(path)?))?;
        if is_starter {
            collector.add_file(&Document::starter())?;
        }
        Ok(Loaded {
            config,
            rules: collector.finish()?,
            files: self.config.iter().cloned().chain(rule_files).collect(),
            is_starter,
        })
    }

    fn read_config(&self) -> Result<Option<(Config, Document)>, FileError> {
        let Some(path) = &self.config else {
            return Ok(None);
        };
        let document = Document::read(path)?;
        let mut config: Config = document.parse()?;
        config.validate(&document)?;
        config.anchor_paths(path.parent().unwrap_or(Path::new("")));
        Ok(Some((config, document)))
    }
}
