//! Finds and reads the configuration and its rule files.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use engine::{
    RuleSet, RuleSetBuilder, WrittenRules,
    file::{Document, FileError},
};
use serde::Deserialize;

use super::{Config, DEFAULT_PATH, card_words};

/// Where the configuration and the rules are read from.
#[derive(Clone)]
pub struct ConfigFiles {
    pub config: Option<PathBuf>,
    /// From the command line. They replace the configuration's rules.
    rule_files: Vec<PathBuf>,
}

pub struct Loaded {
    pub config: Config,
    pub rules: WrittenRules,
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// No file has any rules, so the starter rules apply.
    pub is_starter: bool,
}

/// The configuration file, read and checked.
struct ConfigFile {
    config: Config,
    document: Document,
    /// The text of each of its `[[rule]]` tables.
    rule_texts: Vec<String>,
}

/// The one key that a command on saved data needs. The others are not looked at.
#[derive(Deserialize)]
struct CardWordsKey {
    card_words: Option<PathBuf>,
}

impl ConfigFiles {
    pub fn new(mut config: Option<PathBuf>, rule_files: Vec<PathBuf>) -> Self {
        if config.is_none() && Path::new(DEFAULT_PATH).exists() {
            config = Some(DEFAULT_PATH.into());
        }
        Self { config, rule_files }
    }

    pub fn without_config(rule_files: Vec<PathBuf>) -> Self {
        Self {
            config: None,
            rule_files,
        }
    }

    /// Also puts the user's card words in use.
    pub fn config(&self) -> Result<Config, FileError> {
        let config = self.config_without_card_words()?;
        card_words::put_in_use(config.card_words.as_deref())?;
        Ok(config)
    }

    /// For a command that reads no card, and that a slip in the card words must not stop.
    pub fn config_without_card_words(&self) -> Result<Config, FileError> {
        match self.read_config()? {
            Some(file) => Ok(file.config),
            None => Ok(Config::default()),
        }
    }

    /// For a command that needs no other setting, and so works even if the configuration is broken.
    pub fn load_card_words(&self) -> Result<(), FileError> {
        let Some(path) = &self.config else {
            return Ok(());
        };
        let key = Document::read(path).and_then(|document| document.parse::<CardWordsKey>());
        match key {
            Ok(key) => {
                let words = key.card_words.map(|words| folder_of(path).join(words));
                card_words::put_in_use(words.as_deref())
            }
            Err(error) => {
                tracing::warn!("any `card_words` of yours are left out: {error}");
                Ok(())
            }
        }
    }

    /// For a command that sends nothing, and so does not care which channels a rule names.
    pub fn load(&self) -> Result<Loaded, FileError> {
        self.load_checking(|_| None)
    }

    /// For a command that reads a saved file, and so needs no setting. Given rule files, it takes
    /// only the card words from the configuration.
    pub fn load_for_saved_data(&self) -> Result<Loaded, FileError> {
        if self.rule_files.is_empty() {
            self.load()
        } else {
            self.load_card_words()?;
            Self::without_config(self.rule_files.clone()).load()
        }
    }

    pub fn load_rules(&self) -> Result<Arc<RuleSet>, FileError> {
        Ok(self.load_for_saved_data()?.rules.set)
    }

    /// `channels` says which channels a rule may name.
    pub fn load_checking(
        &self,
        channels: impl FnOnce(&Config) -> Option<Vec<String>>,
    ) -> Result<Loaded, FileError> {
        let mut config = Config::default();
        let mut inline = None;
        if let Some(file) = self.read_config()? {
            config = file.config;
            inline = Some((file.document, file.rule_texts));
        }
        card_words::put_in_use(config.card_words.as_deref())?;
        let inline_rules = std::mem::take(&mut config.rule);
        let channels = channels(&config);
        let mut builder = RuleSetBuilder::new(channels.as_deref());

        let mut rule_files = self.rule_files.clone();
        let mut is_starter = false;
        if rule_files.is_empty() {
            rule_files = config.rule_files.clone();
            is_starter = inline_rules.is_empty() && rule_files.is_empty();
            if let Some((document, texts)) = inline {
                builder.add(&document, inline_rules, texts)?;
            }
        }
        for path in &rule_files {
            builder.add_file(&Document::read(path)?)?;
        }
        if is_starter {
            builder.add_file(&Document::starter())?;
        }

        let rules = builder.finish()?;
        for warning in control::words::warnings(&rules.set) {
            tracing::warn!("{warning}");
        }

        let mut files = rule_files;
        if let Some(path) = &self.config {
            files.insert(0, path.clone());
        }
        Ok(Loaded {
            config,
            rules,
            files,
            is_starter,
        })
    }

    fn read_config(&self) -> Result<Option<ConfigFile>, FileError> {
        let Some(path) = &self.config else {
            return Ok(None);
        };
        let document = Document::read(path)?;
        let (mut config, rule_texts) = document.parse_with_rules::<Config>()?;
        config.validate(&document)?;
        config.anchor_paths(folder_of(path));
        Ok(Some(ConfigFile {
            config,
            document,
            rule_texts,
        }))
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}
