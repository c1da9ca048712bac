//! From rule files to one set of rules.

use foldhash::HashMap;
use serde::Deserialize;

use crate::{
    Rule, RuleSet,
    file::{Document, FileError, Spanned},
};

pub(crate) const MAX_RULES: usize = 250_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleFile {
    #[serde(default)]
    rule: Vec<Spanned<Rule>>,
}

/// Gathers rules from several files, and checks them against each other and the channels.
#[derive(Default)]
pub struct RuleSetBuilder<'a> {
    /// The channels that `notify` may name. Unknown where nothing is sent.
    channels: Option<&'a [String]>,
    rules: Vec<Rule>,
    files: Vec<String>,
    file_of_id: HashMap<compact_str::CompactString, usize>,
}

impl<'a> RuleSetBuilder<'a> {
    pub fn for_channels(channels: &'a [String]) -> Self {
        Self {
            channels: Some(channels),
            ..Self::default()
        }
    }

    /// Adds a file that holds only `[[rule]]` tables.
    pub fn add_file(&mut self, document: &Document) -> Result<(), FileError> {
        let RuleFile { rule } = document.parse()?;
        if rule.is_empty() {
            return Err(FileError::new(
                &document.name,
                "it has no rules: each starts with a [[rule]] line",
            ));
        }
        self.add(document, rule)
    }

    pub fn add(&mut self, document: &Document, rules: Vec<Spanned<Rule>>) -> Result<(), FileError> {
        self.files.push(document.name.clone());
        if self.rules.len() + rules.len() > MAX_RULES {
            return Err(document.too_many_rules());
        }
        for rule in rules {
            let (start, rule) = (rule.span().start, rule.into_inner());
            if let Some((key, why)) = rule.validate().or_else(|| self.unknown_channel(&rule)) {
                return Err(document.error_at(start, key, why));
            }
            if let Some(file) = self
                .file_of_id
                .insert(rule.id.clone(), self.files.len() - 1)
            {
                let why = format_args!(
                    "a rule in {} is already called {:?}: rename one",
                    self.files[file], rule.id
                );
                return Err(document.error_at(start, "id", why));
            }
            self.rules.push(rule);
        }
        Ok(())
    }

    fn unknown_channel(&self, rule: &Rule) -> Option<(&'static str, String)> {
        let known = self.channels?;
        let unknown = rule
            .channels()?
            .iter()
            .find(|channel| !known.contains(channel))?;
        Some((
            "notify",
            format!(
                "there is no channel {unknown:?}: the channels are {}",
                known.join(", ")
            ),
        ))
    }

    pub fn finish(self) -> Result<RuleSet, FileError> {
        RuleSet::new(self.rules).map_err(|cause| FileError::new(self.files.join(", "), cause))
    }
}

impl RuleSet {
    /// The rules of one rule file.
    pub fn from_document(document: &Document) -> Result<Self, FileError> {
        let mut collector = RuleSetBuilder::default();
        collector.add_file(document)?;
        collector.finish()
    }
}
