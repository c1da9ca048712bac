//! Reading our own TOML files, strictly. Errors give the file, the line and the key, and never quote the line,
//! which may hold a secret.

use std::{fmt, fs::File, io::Read, path::Path};

use foldhash::HashMap;
use market::text;
use serde::{Deserialize, de::DeserializeOwned};
pub use toml::Spanned;

use crate::{Rule, RuleSet, STARTER_RULES};

pub const MAX_FILE_BYTES: u64 = 64 << 20;
pub const MAX_RULES: usize = 250_000;

#[derive(Debug, thiserror::Error)]
pub struct FileError {
    pub file: String,
    pub line: Option<usize>,
    pub key: Option<String>,
    pub problem: String,
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ", line {line}"))?;
        self.key.as_ref().map_or(Ok(()), |key| write!(f, ", `{key}`"))?;
        write!(f, ": {}", text::printable(&self.problem))
    }
}

impl FileError {
    pub fn new(file: impl fmt::Display, problem: impl fmt::Display) -> Self {
        Self { file: file.to_string(), line: None, key: None, problem: problem.to_string() }
    }
}

/// Reads a text file that may be UTF-8 or, with a byte order mark, UTF-16.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    let failed = |problem: &dyn fmt::Display| FileError::new(path.display(), problem);
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| failed(&format_args!("cannot read it: {cause}")))? as u64 > MAX_FILE_BYTES {
        return Err(failed(&format_args!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
        None => Ok(text.into_owned()),
        Some(at) => {
            Err(FileError { line: Some(line_of(&text, at)), ..failed(&"this is not UTF-8: save the file as UTF-8") })
        }
    }
}

fn line_of(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// The bare key that a line sets.
fn key_of(line: &str) -> Option<&str> {
    let key = line.split_once('=')?.0.trim();
    (!key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))).then_some(key)
}

/// A TOML file's name and text.
pub struct Document {
    name: String,
    text: String,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        Ok(Self::new(path.display(), read_text(path)?))
    }

    pub fn new(name: impl fmt::Display, text: impl Into<String>) -> Self {
        Self { name: name.to_string(), text: text.into() }
    }

    pub fn starter() -> Self {
        Self::new("the starter rules", STARTER_RULES)
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, FileError> {
        toml::from_str(&self.text).map_err(|error| {
            let mut found = FileError::new(&self.name, reword(error.message()));
            if let Some(span) = error.span() {
                let line = line_of(&self.text, span.start);
                // A value in a list may stand some lines below its key.
                let above: Vec<_> = self.text.lines().take(line).collect();
                let mut table = above.iter().rev().take_while(|line| !line.trim_start().starts_with('['));
                let in_list = above.last().is_some_and(|line| line.trim_start().starts_with('"'));
                found.line = Some(line);
                found.key =
                    table.by_ref().take(if in_list { line } else { 1 }).find_map(|line| key_of(line)).map(Into::into);
                if above.last().is_some_and(|line| line.contains(['“', '”', '‘', '’']))
                    && !error.message().contains("unknown")
                {
                    found.problem += r#" (this line has curly quotes: TOML needs straight ones, "like these")"#;
                }
            }
            found
        })
    }

    /// An error about a key that the file has only once.
    pub fn error_about(&self, key: &str, problem: impl fmt::Display) -> FileError {
        let line = self.text.lines().position(|line| key_of(line) == Some(key)).map(|above| above + 1);
        FileError { line, key: Some(key.into()), ..FileError::new(&self.name, problem) }
    }

    /// An error about `key` in the table that starts at `offset`.
    pub fn error_at(&self, offset: usize, key: &str, problem: impl fmt::Display) -> FileError {
        let first = line_of(&self.text, offset);
        let mut table = self.text.lines().skip(first).take_while(|line| !line.trim_start().starts_with('['));
        let line = table.position(|line| key_of(line) == Some(key)).map_or(first, |below| first + below + 1);
        FileError { line: Some(line), key: Some(key.into()), ..FileError::new(&self.name, problem) }
    }
}

/// Serde quotes a misplaced value, which may be a secret, and lists every key that it knows.
fn reword(message: &str) -> String {
    if let Some(rest) = message.strip_prefix("unknown field ") {
        let mut names = rest.split('`').skip(1).step_by(2);
        let (unknown, known): (_, Vec<_>) = (names.next().unwrap_or_default(), names.collect());
        let likeness = |known: &&str| strsim::jaro_winkler(&unknown.to_lowercase(), known);
        let unknown = text::excerpt(unknown, 40);
        return match known
            .iter()
            .copied()
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
            .filter(|best| likeness(best) > 0.85)
        {
            Some(best) => format!("unknown key `{unknown}`: did you mean `{best}`?"),
            None => format!("unknown key `{unknown}`: the keys here are {}", known.join(", ")),
        };
    }
    match message.split_once("string \"").zip(message.rsplit_once("\", expected ")) {
        Some((_, (_, "a sequence"))) => "expected a list in square brackets, found text".into(),
        Some((_, (_, expected))) => format!("expected {expected}, found text in quotes"),
        None if message == "invalid type: map, expected a sequence" => {
            "expected a list: write its header as [[name]]".into()
        }
        None => message.replace("missing field", "missing key"),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleFile {
    #[serde(default)]
    rule: Vec<Spanned<Rule>>,
}

/// Gathers rules from several files, and checks them against each other and the channels.
#[derive(Default)]
pub struct Collector<'a> {
    /// The channels that `notify` may name. Unknown where nothing is sent.
    channels: Option<&'a [String]>,
    rules: Vec<Rule>,
    files: Vec<String>,
    file_of_id: HashMap<compact_str::CompactString, usize>,
}

impl<'a> Collector<'a> {
    pub fn for_channels(channels: &'a [String]) -> Self {
        Self { channels: Some(channels), ..Self::default() }
    }

    /// Adds a file that holds only `[[rule]]` tables.
    pub fn add_file(&mut self, document: &Document) -> Result<(), FileError> {
        let RuleFile { rule } = document.parse()?;
        if rule.is_empty() {
            return Err(FileError::new(&document.name, "it has no rules: each starts with a [[rule]] line"));
        }
        self.add(document, rule)
    }

    pub fn add(&mut self, document: &Document, rules: Vec<Spanned<Rule>>) -> Result<(), FileError> {
        self.files.push(document.name.clone());
        if self.rules.len() + rules.len() > MAX_RULES {
            return Err(FileError::new(
                &document.name,
                format_args!("there are more rules than the limit of {MAX_RULES}"),
            ));
        }
        for rule in rules {
            let (start, rule) = (rule.span().start, rule.into_inner());
            if let Some((key, why)) = rule.flaw().or_else(|| self.unknown_channel(&rule)) {
                return Err(document.error_at(start, key, why));
            }
            if let Some(file) = self.file_of_id.insert(rule.id.clone(), self.files.len() - 1) {
                let why = format_args!("a rule in {} is already called {:?}: rename one", self.files[file], rule.id);
                return Err(document.error_at(start, "id", why));
            }
            self.rules.push(rule);
        }
        Ok(())
    }

    fn unknown_channel(&self, rule: &Rule) -> Option<(&'static str, String)> {
        let known = self.channels?;
        let unknown = rule.channels()?.iter().find(|channel| !known.contains(channel))?;
        Some(("notify", format!("there is no channel {unknown:?}: the channels are {}", known.join(", "))))
    }

    pub fn finish(self) -> Result<RuleSet, FileError> {
        RuleSet::new(self.rules).map_err(|cause| FileError::new(self.files.join(", "), cause))
    }
}

impl RuleSet {
    /// The rules of one rule file.
    pub fn from_document(document: &Document) -> Result<Self, FileError> {
        let mut collector = Collector::default();
        collector.add_file(document)?;
        collector.finish()
    }
}
