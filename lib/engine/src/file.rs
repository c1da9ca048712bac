//! Reading our own TOML files, strictly. Errors give the file, the line and the key, and never
//! quote the line, which may hold a secret.

use std::{fmt, fs::File, io::Read, path::Path};

use market::text;
use serde::de::DeserializeOwned;
pub use toml::Spanned;
use toml::de::DeTable;

use crate::STARTER_RULES;

pub const MAX_FILE_BYTES: u64 = 64 << 20;
/// A known key that is more alike than this, from 0 to 1, is offered in place of an unknown one.
const LIKELY_TYPO: f64 = 0.85;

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
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        if let Some(key) = &self.key {
            write!(f, ", `{key}`")?;
        }
        write!(f, ": {}", text::printable(&self.problem))
    }
}

impl FileError {
    pub fn new(file: impl fmt::Display, problem: impl fmt::Display) -> Self {
        Self {
            file: file.to_string(),
            line: None,
            key: None,
            problem: problem.to_string(),
        }
    }
}

/// Reads a text file that may be UTF-8 or, with a byte order mark, UTF-16.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    let bytes = read_up_to(path, MAX_FILE_BYTES + 1)
        .map_err(|cause| FileError::new(path.display(), format!("cannot read it: {cause}")))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let problem = format!(
            "it is larger than the limit of {} MiB",
            MAX_FILE_BYTES >> 20
        );
        return Err(FileError::new(path.display(), problem));
    }

    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let is_misread = |c: char| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER);
    if let Some(offset) = text.find(is_misread) {
        let mut error = FileError::new(path.display(), "this is not UTF-8: save the file as UTF-8");
        error.line = Some(line_of(&text, offset));
        return Err(error);
    }
    if !text.contains('\n') {
        // As old Macs, and Excel on new ones, end their lines.
        return Ok(text.replace('\r', "\n"));
    }
    Ok(text.into_owned())
}

fn read_up_to(path: &Path, limit: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn line_of(text: &str, offset: usize) -> usize {
    text.bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count()
        + 1
}

/// The bare key that a line sets.
fn key_of(line: &str) -> Option<&str> {
    let (before, _) = line.split_once('=')?;
    let key = before.trim();
    let is_bare = key
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    if key.is_empty() || !is_bare {
        return None;
    }
    Some(key)
}

/// A TOML file's name and text.
pub struct Document {
    pub(crate) name: String,
    text: String,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        Ok(Self::new(path.display(), read_text(path)?))
    }

    pub fn new(name: impl fmt::Display, text: impl Into<String>) -> Self {
        Self {
            name: name.to_string(),
            text: text.into(),
        }
    }

    pub fn starter() -> Self {
        Self::new("the starter rules", STARTER_RULES)
    }

    pub(crate) fn count_rule_headers(&self) -> usize {
        self.text
            .lines()
            .filter(|line| line.trim_start().starts_with("[[rule]]"))
            .count()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, FileError> {
        self.deserialize(self.tree()?)
    }

    pub(crate) fn tree(&self) -> Result<Spanned<DeTable<'_>>, FileError> {
        DeTable::parse(&self.text).map_err(|error| self.explain(&error))
    }

    pub(crate) fn deserialize<T: DeserializeOwned>(
        &self,
        tree: Spanned<DeTable<'_>>,
    ) -> Result<T, FileError> {
        T::deserialize(toml::de::Deserializer::from(tree)).map_err(|error| self.explain(&error))
    }

    /// A table's keys with their values as they were typed, a line for each.
    pub(crate) fn typed_text(&self, table: &DeTable<'_>) -> String {
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        let mut text = String::new();
        for (key, value) in entries {
            text += key.get_ref();
            text += " = ";
            text += self.text.get(value.span()).unwrap_or_default();
            text += "\n";
        }
        text
    }

    fn explain(&self, error: &toml::de::Error) -> FileError {
        let mut explained = FileError::new(&self.name, reword(error.message()));
        let Some(span) = error.span() else {
            return explained;
        };
        let line_number = line_of(&self.text, span.start);
        let lines_so_far: Vec<_> = self.text.lines().take(line_number).collect();
        let line = lines_so_far.last().copied().unwrap_or_default();

        // A value in a list may stand some lines below its key.
        let is_in_list = line.trim_start().starts_with('"');
        let mut table_so_far = lines_so_far
            .iter()
            .rev()
            .take_while(|line| !line.trim_start().starts_with('['));
        let key = if is_in_list {
            table_so_far.find_map(|line| key_of(line))
        } else {
            key_of(line)
        };

        explained.line = Some(line_number);
        explained.key = key.map(Into::into);
        if !error.message().contains("unknown") {
            explained.problem += pasting_hint(line);
        }
        explained
    }

    /// An error about a key that the file has only once.
    pub fn error_about(&self, key: &str, problem: impl fmt::Display) -> FileError {
        let line = self
            .text
            .lines()
            .position(|line| key_of(line) == Some(key))
            .map(|above| above + 1);
        FileError {
            line,
            key: Some(key.into()),
            ..FileError::new(&self.name, problem)
        }
    }

    /// An error about `key` in the table that starts at `offset`.
    pub fn error_at(&self, offset: usize, key: &str, problem: impl fmt::Display) -> FileError {
        let first = line_of(&self.text, offset);
        let mut table = self
            .text
            .lines()
            .skip(first)
            .take_while(|line| !line.trim_start().starts_with('['));
        let line = table
            .position(|line| key_of(line) == Some(key))
            .map_or(first, |below| first + below + 1);
        FileError {
            line: Some(line),
            key: Some(key.into()),
            ..FileError::new(&self.name, problem)
        }
    }
}

/// What a word processor or a chat leaves in a line, where the parser's own message would not point
/// to it.
fn pasting_hint(line: &str) -> &'static str {
    if line.contains(['“', '”', '‘', '’']) {
        r#" (this line has curly quotes: TOML needs straight ones, "like these")"#
    } else if line.contains('\u{a0}') {
        " (this line has a no-break space: type an ordinary one in its place)"
    } else if line.trim_start().starts_with("```") {
        " (this line is a Markdown fence: remove it)"
    } else {
        ""
    }
}

/// Serde quotes a misplaced value, which may be a secret, and lists every key that it knows.
fn reword(message: &str) -> String {
    if let Some(rest) = message.strip_prefix("unknown field ") {
        return reword_unknown_key(rest);
    }
    // A token of digits alone, written without quotes.
    if message.starts_with("invalid type: ")
        && message.contains('`')
        && message.ends_with("expected a string")
    {
        return "expected text in quotes".into();
    }
    if message.contains("string \"")
        && let Some((_, expected)) = message.rsplit_once("\", expected ")
    {
        return match expected {
            "a sequence" => "expected a list in square brackets, found text".into(),
            "usize" | "u16" | "u32" | "u64" => {
                "expected a whole number, found text in quotes".into()
            }
            _ => format!("expected {expected}, found text in quotes"),
        };
    }
    if message == "invalid type: map, expected a sequence" {
        return "expected a list: write its header as [[name]]".into();
    }
    if message.contains("recurs") {
        return "it is nested deeper than the limit of 80".into();
    }
    message.replace("missing field", "missing key")
}

/// `message` has the unknown key, and then the known ones, each in backticks.
fn reword_unknown_key(message: &str) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    let unknown = names.next().unwrap_or_default();
    let known: Vec<_> = names.collect();

    let likeness = |name: &str| strsim::jaro_winkler(&unknown.to_lowercase(), name);
    let closest = known
        .iter()
        .copied()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let advice = match closest {
        Some(name) if likeness(name) > LIKELY_TYPO => format!("did you mean `{name}`?"),
        _ => format!("the keys here are {}", known.join(", ")),
    };
    format!("unknown key `{}`: {advice}", text::excerpt(unknown, 40))
}
