//! The user's own sets and nicknames, from the file that `card_words` names.

use std::{
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

use cards::{Additions, Lexicon, LexiconError};
use engine::file::{Document, FileError, read_text};

/// A process keeps the words that it started with, since cards have been read with them.
static IS_SETTLED: AtomicBool = AtomicBool::new(false);

/// It must come before any rule is checked or card is read. Only the first call has an effect.
pub fn put_in_use(path: Option<&Path>) -> Result<(), FileError> {
    if IS_SETTLED.load(Ordering::Relaxed) {
        return Ok(());
    }
    if let Some(path) = path {
        let text = read_text(path)?;
        let additions: Additions = Document::new(path.display(), &text).parse()?;
        let outcome = Lexicon::new(&additions).and_then(Lexicon::put_in_use);
        outcome.map_err(|error| FileError {
            line: line_at_fault(&text, &error),
            ..FileError::new(path.display(), &error)
        })?;
    }
    IS_SETTLED.store(true, Ordering::Relaxed);
    Ok(())
}

/// The first line that has the value of which the error speaks.
fn line_at_fault(text: &str, error: &LexiconError) -> Option<usize> {
    let value = match error {
        LexiconError::UnknownSet { name, .. } => name,
        LexiconError::OtherFranchise(name) => name,
        LexiconError::Blank(words) => words,
        LexiconError::AlreadyInUse => return None,
    };
    let spellings = [format!("\"{value}\""), format!("'{value}'")];
    for (number, line) in (1..).zip(text.lines()) {
        let is_comment = line.trim_start().starts_with('#');
        if !is_comment && spellings.iter().any(|quoted| line.contains(quoted)) {
            return Some(number);
        }
    }
    None
}
