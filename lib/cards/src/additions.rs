//! The sets and nicknames that a user adds to the built-in ones.

use std::collections::BTreeMap;

use compact_str::CompactString;
use market::{Language, text};
use serde::Deserialize;

use crate::{Set, game::Game, nearest};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Additions {
    /// Each nickname, and the words that it stands for in a search.
    pub(crate) nicknames: BTreeMap<String, String>,
    #[serde(rename = "set")]
    pub(crate) sets: Vec<AddedSet>,
}

/// More names for a known set or, with a `year`, a new set.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AddedSet {
    name: CompactString,
    #[serde(default)]
    aliases: Vec<String>,
    franchise: Option<CompactString>,
    language: Option<Language>,
    code: Option<CompactString>,
    year: Option<u16>,
    total: Option<u16>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum LexiconError {
    #[error("there is no set {name:?}: {hint}give it a `year` to add it")]
    UnknownSet { name: String, hint: String },
    #[error(
        "the set {0:?} is of neither Pokemon nor One Piece: remove it, since others need no table"
    )]
    OtherFranchise(String),
    #[error("{0:?} has no letter or digit: fix it or remove it")]
    Blank(String),
    #[error("the words of cards are already in use, and are set only at the start")]
    AlreadyInUse,
}

impl AddedSet {
    pub fn add_to(&self, sets: &mut Vec<Set>) -> Result<(), LexiconError> {
        let name = text::key(&self.name);
        let mut is_known = false;
        for set in sets.iter_mut() {
            let is_in_language = self.language.is_none() || self.language == set.language;
            if is_in_language && text::key(&set.name) == name {
                is_known = true;
                for alias in &self.aliases {
                    set.aliases = format!("{alias}|{}", set.aliases);
                }
            }
        }
        if !is_known {
            let set = self.new_set(sets)?;
            sets.push(set);
        }
        Ok(())
    }

    fn new_set(&self, known: &[Set]) -> Result<Set, LexiconError> {
        let Some(year) = self.year else {
            let names = known.iter().map(|set| set.name.as_str());
            let hint = match nearest(&self.name, names) {
                Some(name) => format!("write {name:?}, or "),
                None => String::new(),
            };
            let name = self.name.to_string();
            return Err(LexiconError::UnknownSet { name, hint });
        };
        let franchise = self.franchise.clone().unwrap_or("Pokemon".into());
        let code = self.code.clone().unwrap_or_default();
        let mut language = self.language;
        let mut number_prefix = CompactString::default();
        match Game::of_franchise(&franchise) {
            Game::Pokemon => language = language.or(Some(Language::English)),
            Game::OnePiece => number_prefix = code.clone(),
            Game::Other => return Err(LexiconError::OtherFranchise(self.name.to_string())),
        }
        Ok(Set {
            franchise,
            language,
            code,
            name: self.name.clone(),
            year,
            total: self.total,
            series: None,
            abbreviation: None,
            number_prefix,
            kind: None,
            aliases: self.aliases.join("|"),
            id: CompactString::default(),
            words: Vec::new(),
            word_bits: Default::default(),
        })
    }
}
