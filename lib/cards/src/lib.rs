//! Which card is this, and which cards do a collector's words mean?
//!
//! A *card* is one slab, known by its mint. A *printing* is what a collector means by "the same
//! card": its set, number, name, language and variant. *Copies* are the cards of one printing with
//! the same grader and grade. Nothing here does I/O.
//!
//! - [`Slab::of`] reads a card's [`Printing`] from its title and fields. Start reading in `label`.
//! - [`Query`] is what a collector types, and tests a [`Slab`].
//! - [`Lexicon`] holds the phrases that both are made of, from the files in `data` and the user's
//!   [`Additions`]. A new set or phrase is a line in one of those files.
//!
//! Taking two printings for one costs money, while telling one apart from itself only loses a
//! comparison. So a word that is not understood counts as a difference, and a title that lacks too
//! much has no [`Printing::key`].

mod additions;
mod anchor;
mod game;
mod grader;
mod label;
mod lexicon;
mod number;
mod printing;
mod query;
mod sense;
mod set;
mod slab;
mod spelling;
mod words;

pub use additions::{Additions, LexiconError};
pub use anchor::Anchor;
pub use grader::GRADERS;
pub use lexicon::Lexicon;
pub use number::CardNumber;
pub use printing::{Printing, PrintingView};
pub use query::{Aspect, Query, SetName, VariantName};
pub use set::Set;
pub use slab::Slab;
pub use spelling::{Vocabulary, nearest};
