//! Seeded rules and listings, shaped like the real market's: about 900 titles over 1,000 words.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use sandbox::{CardSpec, USD, address};
use serde_json::{Value, json};

use crate::harness::listing_event;

const SYLLABLES: [&str; 10] = [
    "cha", "riz", "pik", "umb", "gen", "mew", "lug", "eev", "sno", "zor",
];

pub struct Workload {
    rng: StdRng,
    words: Vec<String>,
    cards: Vec<CardSpec>,
}

impl Workload {
    pub fn new() -> Self {
        let mut rng = StdRng::seed_from_u64(1);
        let word = |number: usize| {
            [number / 100, number / 10 % 10, number % 10]
                .map(|digit| SYLLABLES[digit])
                .concat()
        };
        let words: Vec<_> = (0..1_000).map(word).collect();
        let card = |_| {
            let (spec, title) = (
                CardSpec::random(&mut rng),
                words.sample(&mut rng, 4).cloned().collect::<Vec<_>>(),
            );
            CardSpec {
                name: format!("{} {}", title.join(" "), spec.name),
                ..spec
            }
        };
        Self {
            cards: (0..900).map(card).collect(),
            rng,
            words,
        }
    }

    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.rng.random_range(0..from.len())]
    }

    /// A listing of the card with this number. The median ask is 1.46 times the insured value.
    pub fn listing(&mut self, number: usize) -> Value {
        let card = &self.cards[number % self.cards.len()];
        let spread = (0..12).map(|_| self.rng.random::<f64>()).sum::<f64>() - 6.0;
        let insured = card.insured.unwrap_or(USD) / USD;
        let mut event = listing_event(
            &format!("card {number}"),
            &format!("{:.2}", insured as f64 * 1.46 * (0.4 * spread).exp()),
        );
        let facts = json!({
            "name": card.name, "set": card.set, "franchise": card.franchise, "grader": card.grader, "grade": card.grade,
            "insured_value_usdc": insured.to_string(), "insured_value_as_of": event["created_at"], "observed_at": event["created_at"],
            "listing_account": address(&format!("listing {number}")).to_string(), "source": "chain",
            "listing_url": format!("https://example.com/assets/solana/{}", address(&format!("card {number}"))),
        });
        facts
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| event["data"][key] = value.clone());
        event
    }

    /// Eight in ten look for a word in the title, one for a price range, and one for a mint.
    pub fn rules(&mut self, count: usize) -> String {
        (0..count)
            .map(|number| format!("[[rule]]\nid = 'r{number}'\n{}\n", self.conditions(number)))
            .collect()
    }

    fn conditions(&mut self, number: usize) -> String {
        let (price, share) = (
            self.rng.random_range(10..500),
            self.pick(&[55, 60, 70, 80, 90]),
        );
        match number % 10 {
            0 => format!(
                "mint = '{}'\nmax_price_usdc = {price}",
                address(&format!("card {number}"))
            ),
            1 => format!(
                "franchise = '{}'\nmin_grade = 9\nmin_price_usdc = {}\nmax_price_usdc = \
                 {}\nmax_price_to_insured_pct = {}",
                self.pick(&["Pokemon", "One Piece"]),
                price * 4,
                price * 4 + 25,
                share.min(70)
            ),
            _ => {
                let word = self.rng.random_range(0..self.words.len());
                let optional = [
                    format!(
                        "\ngrader = '{}'",
                        self.pick(&["PSA", "PSA", "CGC", "Beckett"])
                    ),
                    format!("\nmin_grade = {}", self.pick(&[8.0, 9.0, 9.5, 10.0])),
                    format!("\nmax_price_usdc = {price}"),
                ];
                let chosen: String = optional
                    .into_iter()
                    .filter(|_| self.rng.random_bool(0.7))
                    .collect();
                format!(
                    "name_contains = '{}'\nmax_price_to_insured_pct = {share}{chosen}",
                    self.words[word]
                )
            }
        }
    }
}
