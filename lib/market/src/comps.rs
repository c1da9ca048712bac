//! Comparable sales: a second yardstick beside the insured value, which is often a month old.

use std::collections::HashSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Card, Sale, Usdc, text, time};

/// Fewer independent sales than this give no median.
pub const FEWEST_COMPS: u32 = 3;
const GRADERS: [&str; 7] = ["psa", "cgc", "bgs", "beckett", "sgc", "tag", "ars"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Comps {
    pub median_usdc: Option<Usdc>,
    pub count: u32,
    #[schemars(with = "Option<time::Rfc3339>")]
    pub newest_at: Option<Timestamp>,
    /// When it was worked out.
    #[schemars(with = "time::Rfc3339")]
    pub as_of: Timestamp,
}

impl Comps {
    /// Each wallet counts in one sale only, its latest, so trading with oneself or a partner moves
    /// the median little.
    pub fn of<'a>(
        newest_first: impl Iterator<Item = (Timestamp, &'a Sale)>,
        as_of: Timestamp,
    ) -> Self {
        let (mut counted, mut prices, mut newest_at) = (HashSet::new(), Vec::new(), None);
        for (at, sale) in newest_first {
            if sale.seller != sale.buyer
                && !counted.contains(&sale.seller)
                && !counted.contains(&sale.buyer)
            {
                counted.extend([sale.seller, sale.buyer]);
                prices.push(sale.price);
                newest_at = newest_at.or(Some(at));
            }
        }
        prices.sort_unstable();
        let count = prices.len() as u32;
        // Of two middles the lower, which makes a deal look no better than it is.
        Self {
            median_usdc: (count >= FEWEST_COMPS).then(|| prices[(prices.len() - 1) / 2]),
            count,
            newest_at,
            as_of,
        }
    }
}

impl Card {
    /// The same for two copies of one card at one grade. Nothing for a card that is ungraded or has
    /// no title.
    pub fn identity(&self) -> Option<String> {
        let (title, grade) = (text::fold(self.name.as_deref()?), self.grade_number()?);
        let words: Vec<_> = title.split_whitespace().collect();
        let is_grade = |pair: &[&str]| {
            GRADERS.contains(&pair[0]) && pair[1].starts_with(|c: char| c.is_ascii_digit())
        };
        // What follows the grade spells out the set, in more ways than the set's own field does.
        let end = words
            .windows(2)
            .position(is_grade)
            .filter(|_| self.set.is_some())
            .unwrap_or(words.len());
        let [name, set, grader] = [
            words[..end].join(" ").as_str(),
            self.set.as_deref().unwrap_or_default(),
            self.grader.as_deref()?,
        ]
        .map(text::key);
        Some(format!(
            "{:?}|{set}|{:?}|{name}|{:?}|{:?}|{grader}|{grade}|{:?}",
            self.year(),
            self.number(),
            self.language(),
            self.editions(),
            self.grade_tier()
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Address;

    fn median(sales: &[(u8, u8, u64)]) -> (Option<u64>, u32) {
        let wallet = |number| Some(Address([number; 32]));
        let sale = |&(seller, buyer, price): &(u8, u8, u64)| Sale {
            position: 0,
            seller: wallet(seller),
            buyer: wallet(buyer),
            price: Usdc::from_micro(price),
            signature: String::new(),
            by_bid: false,
        };
        let sales: Vec<_> = sales.iter().map(sale).collect();
        let comps = Comps::of(
            sales.iter().map(|sale| (Timestamp::MIN, sale)),
            Timestamp::MIN,
        );
        (comps.median_usdc.map(Usdc::micro), comps.count)
    }

    #[test]
    fn no_wallet_dominates_and_too_few_sales_are_unknown() {
        let washed = [(1, 2, 900), (2, 1, 900), (1, 3, 900), (4, 4, 900)];
        assert_eq!(median(&washed), (None, 1));
        assert_eq!(
            median(&[&washed[..], &[(5, 6, 50), (7, 8, 60)]].concat()),
            (Some(60), 3)
        );
    }

    #[test]
    fn spelling_does_not_split_a_card_and_a_grade_or_an_edition_does() {
        let identity = |name: &str, grader: &str, grade: &str| {
            Card {
                name: Some(name.into()),
                set: Some("Jungle".into()),
                grader: Some(grader.into()),
                grade: Some(grade.into()),
                ..Card::default()
            }
            .identity()
            .unwrap()
        };
        let plain = identity(
            "1999 #3 Flareon-Holo BGS 9 Jungle Pokemon",
            "Beckett",
            "9-Mint",
        );
        assert_eq!(
            plain,
            identity("1999 #3 FLAREON HOLO BGS 9 POKEMON JUNGLE", "BGS", "9")
        );
        assert_ne!(
            plain,
            identity("1999 #3 Flareon-Holo BGS 9 Jungle 1st Edition", "BGS", "9")
        );
        assert_ne!(
            plain,
            identity("1999 #3 Flareon-Holo BGS 9.5 Jungle", "BGS", "9.5")
        );
    }
}
