//! Decides whether a label says enough to tell its printing, and writes the key of it.

use std::fmt::Write;

use compact_str::CompactString;
use market::Language;

use super::naming::Naming;
use crate::{
    Printing,
    game::Game,
    lexicon::Piece,
    sense::{FIRST_EDITION, SHADOWLESS, Sense},
    words,
};

/// Until this year, Japanese promos had only their Pokemon's number, which many share.
const FIRST_YEAR_OF_NUMBERED_PROMOS: u16 = 2002;

pub fn of(printing: &Printing, naming: &Naming<'_>) -> Option<String> {
    let number = printing.number.as_ref()?;
    if naming.name.is_empty() {
        return None;
    }
    let mut key = String::with_capacity(64);
    match &printing.set {
        Some(set) => key.push_str(&set.id),
        None if names_a_set(printing, naming) => write!(key, "{}", printing.year?).ok()?,
        None => return None,
    }
    let language = printing.language.unwrap_or(Language::English);
    write!(key, "|{language:?}|{}{}", number.prefix, number.digits).ok()?;
    if printing.set.is_none() {
        write!(key, "/{}", number.set_code).ok()?;
    }
    key.push('|');
    for word in telling_words(printing, naming) {
        key.push_str(&word);
        key.push(' ');
    }
    key.pop();
    for variant in &printing.variants {
        if !(variant == SHADOWLESS && is_shadowless_anyway(printing)) {
            key.push('|');
            key.push_str(variant);
        }
    }
    Some(key)
}

/// `Promo` alone names a set only where a year's promos have one run of numbers.
fn names_a_set(printing: &Printing, naming: &Naming<'_>) -> bool {
    let is_promo_word = |piece: &Piece<'_>| piece.words[0].text.starts_with("promo");
    if naming.set.iter().any(|piece| !is_promo_word(piece)) {
        return true;
    }
    let has_prefix = printing
        .number
        .as_ref()
        .is_some_and(|number| !number.prefix.is_empty());
    match printing.game {
        _ if naming.set.is_empty() => false,
        Game::Pokemon => printing.year >= Some(FIRST_YEAR_OF_NUMBERED_PROMOS),
        Game::OnePiece => has_prefix && printing.number.as_ref().is_some_and(|n| n.prefix == "p"),
        Game::Other => false,
    }
}

/// They are sorted, so that neither a title's word order nor where its name ends matters.
fn telling_words(printing: &Printing, naming: &Naming<'_>) -> Vec<CompactString> {
    let is_promo_run = printing.set.as_ref().is_some_and(|set| set.is_promos());
    let goes_by_species = is_promo_run && naming.name.iter().any(Piece::is_species);
    let mut telling = Vec::with_capacity(4);
    for piece in naming.name.iter().chain(&naming.set).chain(&naming.variant) {
        match piece.sense {
            Some(Sense::Species(_)) => telling.push(words::joined(piece.words)),
            // A known set's number tells `Charizard ex` from `Charizard`.
            Some(Sense::NamePart(_)) if printing.set.is_some() => {}
            Some(Sense::NamePart(name)) => telling.push(market::text::key(name)),
            _ if goes_by_species => {}
            _ if piece.words[0].text.starts_with("promo") => telling.push("promo".into()),
            _ => telling.extend(piece.words.iter().map(|word| word.text.clone())),
        }
    }
    telling.sort_unstable();
    telling.dedup();
    telling
}

/// Every 1st Edition of the Base Set is Shadowless, but for Machamp, which came both ways.
fn is_shadowless_anyway(printing: &Printing) -> bool {
    printing.has_variant(FIRST_EDITION) && !printing.has_word("machamp")
}
