//! What a label's phrases say, wherever in it they stand.

use compact_str::CompactString;
use market::GradeTier;

use super::set_choice::Pieces;
use crate::sense::{BALL_PATTERNS, REVERSE, Rarity, Sense};

#[derive(Default)]
pub struct Marks<'a> {
    /// In the order of the alphabet.
    pub variants: Vec<CompactString>,
    pub series: Option<&'a CompactString>,
    pub gallery: Option<&'a CompactString>,
    pub tier: Option<GradeTier>,
    pub is_promo: bool,
    pub is_black_star: bool,
    pub is_rookie: bool,
    pub says_unlimited: bool,
    pub says_holo: bool,
    pub rarity: Option<Rarity>,
}

impl<'a> Marks<'a> {
    pub fn of(pieces: &Pieces<'a>) -> Self {
        let mut marks = Self::default();
        for piece in pieces.all() {
            match piece.sense {
                Some(Sense::Variant(name)) => marks.add_variant(name),
                Some(Sense::Series(name)) => marks.series = marks.series.or(Some(name)),
                Some(Sense::Gallery(prefix)) => marks.gallery = Some(prefix),
                Some(Sense::Tier(tier)) => marks.add_tier(*tier),
                Some(Sense::Promo) => marks.is_promo = true,
                Some(Sense::BlackStar) => {
                    marks.is_promo = true;
                    marks.is_black_star = true;
                }
                Some(Sense::Rookie) => marks.is_rookie = true,
                Some(Sense::Unlimited) => marks.says_unlimited = true,
                Some(Sense::Holo) => marks.says_holo = true,
                Some(Sense::SpecialArt(rarity))
                    if marks.rarity.is_none_or(|said| said == Rarity::Any) =>
                {
                    marks.rarity = Some(*rarity);
                }
                None if piece.words[0].text == "rookies" => marks.is_rookie = true,
                _ => {}
            }
        }
        if marks
            .variants
            .iter()
            .any(|name| BALL_PATTERNS.contains(&name.as_str()))
        {
            marks.remove_variant(REVERSE);
        }
        marks
    }

    pub fn add_variant(&mut self, name: &str) {
        if let Err(place) = self
            .variants
            .binary_search_by(|known| known.as_str().cmp(name))
        {
            self.variants.insert(place, name.into());
        }
    }

    pub fn remove_variant(&mut self, name: &str) {
        self.variants.retain(|known| known != name);
    }

    /// A Black Label's label also says Pristine.
    fn add_tier(&mut self, tier: GradeTier) {
        if self.tier != Some(GradeTier::BlackLabel) {
            self.tier = Some(tier);
        }
    }
}
