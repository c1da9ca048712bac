//! What a phrase of a label or of a search can mean.

use compact_str::CompactString;
use market::{GradeTier, Language};
use serde::Deserialize;

use crate::game::Game;

#[derive(Clone, Debug, PartialEq)]
pub enum Sense {
    Franchise(CompactString),
    Sport(CompactString),
    /// A maker of sports cards.
    Brand,
    Language(Language),
    SimplifiedChinese,
    /// It says nothing of which card this is: `TCG`, `Gem Mint`, `High Class Pack`.
    Filler,
    Tier(GradeTier),
    /// In a search, it asks for a card with no variant.
    Plain,
    Unlimited,
    Rookie,
    /// It makes a different printing: `1st Edition`, `Reverse`, `Master Ball`.
    Variant(CompactString),
    Promo,
    /// The mark of the English promos.
    BlackStar,
    /// An era of sets, such as `Sword & Shield`.
    Series(CompactString),
    /// A part of a set whose numbers have this prefix, such as the Trainer Gallery's `TG`.
    Gallery(CompactString),
    /// It comes and goes on one printing.
    Holo,
    /// `Full Art`, `Secret` and their kind. They come and go too, since the number says as much.
    SpecialArt(Rarity),
    Species(CompactString),
    /// A part of a name that labels often drop: `ex`, `VMAX`, `Mega`.
    NamePart(CompactString),
    /// An ordinary word that labels spell in several ways: `ETB`, `Elite Trainer Box`.
    Spelling(CompactString),
    /// An ordinary word that names the product that a promo came in: `Box`, `Tin`.
    Product,
    /// It stands before a Pokemon in its name: `Dark`, `Galarian`.
    Qualifier,
}

/// The kinds of special art that labels tell apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rarity {
    /// `Full Art` and `Secret` are said of any of the others.
    Any,
    Ultra,
    Hyper,
    Illustration,
    SpecialIllustration,
}

impl Rarity {
    fn named(name: &str) -> Self {
        match name {
            "ultra" => Self::Ultra,
            "hyper" => Self::Hyper,
            "illustration" => Self::Illustration,
            "special_illustration" => Self::SpecialIllustration,
            _ => Self::Any,
        }
    }

    pub fn first_year(self) -> Option<u16> {
        match self {
            Self::Any | Self::Ultra => None,
            Self::Hyper => Some(2016),
            Self::Illustration | Self::SpecialIllustration => Some(2022),
        }
    }
}

/// A line of `data/words.csv`.
#[derive(Deserialize)]
pub struct SenseRow {
    /// Nothing if it holds in every game.
    pub game: Option<Game>,
    sense: String,
    value: String,
    /// With `|` between them.
    pub phrases: String,
}

impl SenseRow {
    pub fn sense(&self) -> Result<Sense, String> {
        let value = CompactString::from(&self.value);
        Ok(match self.sense.as_str() {
            "franchise" => Sense::Franchise(value),
            "sport" => Sense::Sport(value),
            "brand" => Sense::Brand,
            "language" => Sense::Language(self.value.clone().try_into()?),
            "simplified_chinese" => Sense::SimplifiedChinese,
            "filler" => Sense::Filler,
            "tier" => Sense::Tier(self.value.clone().try_into()?),
            "plain" => Sense::Plain,
            "unlimited" => Sense::Unlimited,
            "rookie" => Sense::Rookie,
            "variant" => Sense::Variant(value),
            "promo" => Sense::Promo,
            "black_star" => Sense::BlackStar,
            "series" => Sense::Series(value),
            "gallery" => Sense::Gallery(value.to_lowercase()),
            "holo" => Sense::Holo,
            "special_art" => Sense::SpecialArt(Rarity::named(&value)),
            "product" => Sense::Product,
            "name_part" => Sense::NamePart(value),
            "spelling" => Sense::Spelling(value),
            "qualifier" => Sense::Qualifier,
            other => return Err(format!("{other:?} is not a sense")),
        })
    }
}

// The variants that the code itself reasons about.
pub const FIRST_EDITION: &str = "1st Edition";
pub const SHADOWLESS: &str = "Shadowless";
pub const REVERSE: &str = "Reverse";
pub const NON_HOLO: &str = "Non-Holo";
pub const AUTOGRAPH: &str = "Autograph";
pub const POKEMON_CENTER: &str = "Pokemon Center";
pub const POKE_BALL: &str = "Poke Ball";
/// Each is a kind of reverse holo, which its label may or may not say.
pub const BALL_PATTERNS: [&str; 2] = ["Master Ball", POKE_BALL];
