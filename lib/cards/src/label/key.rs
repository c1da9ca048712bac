//! Decides whether a label says enough to tell its printing, and writes the key of it.

use std::fmt::Write;

use compact_str::CompactString;
use market::Language;

use super::naming::Naming;
use crate::{
    Printing,
    game::Game,
    lexicon::Piece,
    sense::{FIRST_EDITION, POKE_BALL, REVERSE, SHADOWLESS, Sense},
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
        if variant == SHADOWLESS && is_shadowless_anyway(printing) {
            continue;
        }
        key.push('|');
        if variant == POKE_BALL && has_one_plain_reverse(printing) {
            key.push_str(REVERSE);
        } else {
            key.push_str(variant);
        }
    }
    Some(key)
}

/// `Promo` alone names a set only where a year's promos have one run of numbers.
fn names_a_set(printing: &Printing, naming: &Naming<'_>) -> bool {
    let is_promo_word = |piece: &Piece<'_>| piece.words[0].text.starts_with("promo");
    let is_name_part = |piece: &Piece<'_>| matches!(piece.sense, Some(Sense::NamePart(_)));
    if naming
        .set
        .iter()
        .chain(&naming.variant)
        .any(|piece| !is_promo_word(piece) && !is_name_part(piece))
    {
        return true;
    }
    let has_prefix = printing
        .number
        .as_ref()
        .is_some_and(|number| !number.prefix.is_empty());
    match printing.game {
        _ if !naming.set.iter().any(is_promo_word) => false,
        Game::Pokemon => printing.year >= Some(FIRST_YEAR_OF_NUMBERED_PROMOS),
        Game::OnePiece => has_prefix && printing.number.as_ref().is_some_and(|n| n.prefix == "p"),
        Game::Other => false,
    }
}

/// They are sorted, so that neither a title's word order nor where its name ends matters.
fn telling_words(printing: &Printing, naming: &Naming<'_>) -> Vec<CompactString> {
    let is_promo_run = printing.set.as_ref().is_some_and(|set| set.is_promos());
    let mut name = naming.name.as_slice();
    // A promo's labels word its name in many ways, and each ends in its Pokemon.
    if is_promo_run && let Some(at) = name.iter().rposition(Piece::is_species) {
        name = &name[at..=at];
    }
    let mut telling = Vec::with_capacity(4);
    for piece in name.iter().chain(&naming.set).chain(&naming.variant) {
        match piece.sense {
            Some(Sense::Species(_)) => telling.push(words::joined(piece.words)),
            // A known set's number tells `Charizard ex` from `Charizard`.
            Some(Sense::NamePart(_)) if printing.set.is_some() => {}
            Some(Sense::NamePart(name) | Sense::Spelling(name)) => {
                telling.push(market::text::key(name))
            }
            _ if piece.words[0].text.starts_with("promo") => telling.push("promo".into()),
            _ => telling.extend(piece.words.iter().map(|word| word.text.clone())),
        }
    }
    telling.sort_unstable();
    // Jalen Green's Green Prizm is not his base card.
    if printing.game != Game::Other {
        telling.dedup();
    }
    telling
}

/// Every 1st Edition of the Base Set is Shadowless, but for Machamp, which came both ways.
fn is_shadowless_anyway(printing: &Printing) -> bool {
    printing.has_variant(FIRST_EDITION) && !printing.has_word("machamp")
}

/// In the Japanese Scarlet & Violet sets, the reverse holo that is no Master Ball is the Poke Ball.
/// The English sets have a third kind.
fn has_one_plain_reverse(printing: &Printing) -> bool {
    let is_japanese =
        printing.set.as_ref().and_then(|set| set.language) == Some(Language::Japanese);
    is_japanese && printing.series.as_deref() == Some("Scarlet & Violet")
}
