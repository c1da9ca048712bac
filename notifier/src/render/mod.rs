//! Alerts as text for people.

mod escape;
mod phrases;
mod summary;
mod terminal;

pub use escape::{escape_markup, json_line};
pub use phrases::{card_name, discount, dollars, trade_terms};
pub use summary::{Summary, Tone};
pub use terminal::block;
