//! From rule files to one set of rules.

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, de::DeserializeOwned};
use toml::de::DeValue;

use crate::{
    Rule, RuleSet,
    file::{Document, FileError, Spanned},
};

const MAX_RULES: usize = 250_000;

/// The `[[rule]]` tables of a file.
pub type RuleTables = Vec<Spanned<Rule>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleFile {
    #[serde(default)]
    rule: RuleTables,
}

/// Rules, with each one's keys as they were typed. A [`Rule`] holds only their comparing forms, in
/// which `BGS` reads `beckett`.
pub struct WrittenRules {
    pub set: Arc<RuleSet>,
    /// In the order of the set. [`Rule::from_text`] reads one.
    pub texts: Vec<String>,
}

impl Document {
    /// Reads a file that may hold `[[rule]]` tables. Returns the text of each of those too.
    pub fn parse_with_rules<T: DeserializeOwned>(&self) -> Result<(T, Vec<String>), FileError> {
        // Parsing takes many times the memory of the text.
        if self.count_rule_headers() > MAX_RULES {
            return Err(too_many_rules(self));
        }
        let tree = self.tree()?;
        let mut texts = Vec::new();
        if let Some(DeValue::Array(tables)) = tree.get_ref().get("rule").map(Spanned::get_ref) {
            for table in tables.iter().filter_map(|table| table.get_ref().as_table()) {
                texts.push(self.typed_text(table));
            }
        }
        Ok((self.deserialize(tree)?, texts))
    }
}

fn too_many_rules(document: &Document) -> FileError {
    FileError::new(
        &document.name,
        format_args!("there are more rules than the limit of {MAX_RULES}"),
    )
}

/// Gathers rules from several files, and checks them against each other and the channels.
#[derive(Default)]
pub struct RuleSetBuilder<'a> {
    /// The channels that `notify` may name. Unknown where nothing is sent.
    channels: Option<&'a [String]>,
    rules: Vec<Rule>,
    texts: Vec<String>,
    files: Vec<String>,
    file_of_id: HashMap<CompactString, usize>,
}

impl<'a> RuleSetBuilder<'a> {
    pub fn new(channels: Option<&'a [String]>) -> Self {
        Self {
            channels,
            ..Self::default()
        }
    }

    /// Adds a file that holds only `[[rule]]` tables.
    pub fn add_file(&mut self, document: &Document) -> Result<(), FileError> {
        let (RuleFile { rule }, texts) = document.parse_with_rules()?;
        if rule.is_empty() {
            return Err(FileError::new(
                &document.name,
                "it has no rules: each starts with a [[rule]] line",
            ));
        }
        self.add(document, rule, texts)
    }

    /// Adds what [`Document::parse_with_rules`] has found in a file that holds more than rules.
    pub fn add(
        &mut self,
        document: &Document,
        rules: RuleTables,
        texts: Vec<String>,
    ) -> Result<(), FileError> {
        if self.rules.len() + rules.len() > MAX_RULES {
            return Err(too_many_rules(document));
        }
        let file_number = self.files.len();
        self.files.push(document.name.clone());
        for rule in rules {
            let start = rule.span().start;
            let rule = rule.into_inner();
            if let Some((key, why)) = rule.validate().or_else(|| self.unknown_channel(&rule)) {
                return Err(document.error_at(start, key, why));
            }
            if let Some(earlier) = self.file_of_id.insert(rule.id.clone(), file_number) {
                let file = &self.files[earlier];
                let why = format_args!(
                    "a rule in {file} is already called {:?}: rename one",
                    rule.id
                );
                return Err(document.error_at(start, "id", why));
            }
            self.rules.push(rule);
        }
        self.texts.extend(texts);
        Ok(())
    }

    fn unknown_channel(&self, rule: &Rule) -> Option<(&'static str, String)> {
        let known = self.channels?;
        let unknown = rule
            .channels()?
            .iter()
            .find(|channel| !known.contains(channel))?;
        let why = format!(
            "there is no channel {unknown:?}: the channels are {}",
            known.join(", ")
        );
        Some(("notify", why))
    }

    pub fn finish(self) -> Result<WrittenRules, FileError> {
        let set = RuleSet::new(self.rules)
            .map_err(|cause| FileError::new(self.files.join(", "), cause))?;
        Ok(WrittenRules {
            set: Arc::new(set),
            texts: self.texts,
        })
    }
}

impl RuleSet {
    /// The rules of one rule file.
    pub fn from_document(document: &Document) -> Result<Arc<Self>, FileError> {
        let mut builder = RuleSetBuilder::default();
        builder.add_file(document)?;
        Ok(builder.finish()?.set)
    }
}
