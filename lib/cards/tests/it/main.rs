//! Titles and searches, through the crate's public interface.

mod additions;
mod printings;
mod properties;
mod searches;

use cards::{Lexicon, Query, Slab};
use market::Card;

fn card(title: &str) -> Card {
    Card {
        name: Some(title.into()),
        franchise: Some("Pokemon".into()),
        ..Card::default()
    }
}

fn slab(title: &str) -> Slab {
    Slab::read(&card(title), Lexicon::in_use())
}

fn query(words: &str) -> Query {
    Query::parse(words, Lexicon::in_use())
}
