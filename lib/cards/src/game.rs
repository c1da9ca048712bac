//! The families of label that have a grammar of their own.

use serde::Deserialize;

/// One phrase can mean different things by game. `Alt Art` comes and goes on a Pokemon card, whose
/// number tells it apart, but is all that marks a One Piece card's dearer twin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Game {
    Pokemon,
    OnePiece,
    /// Sports and all other games, read by the general form of a label.
    Other,
}

impl Game {
    pub const ALL: [Self; 3] = [Self::Pokemon, Self::OnePiece, Self::Other];

    pub fn of_franchise(name: &str) -> Self {
        // Nearly every card, spelt as the sources spell it.
        if name == "Pokemon" {
            return Self::Pokemon;
        }
        match market::text::key(name).as_str() {
            "pokemon" => Self::Pokemon,
            "onepiece" => Self::OnePiece,
            _ => Self::Other,
        }
    }
}
