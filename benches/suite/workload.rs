//! Seeded rules and listings, shaped like the real market's: about 900 titles over 1,000 words.

use anyhow::bail;
use market::{Observation, time::Timestamp};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use sandbox::{CardSpec, USD, address};
use serde_json::{Value, json};
use venues::grailswap::{FeedEvent, decode_event};

use crate::harness::listing_event;

const SYLLABLES: [&str; 10] = [
    "cha", "riz", "pik", "umb", "gen", "mew", "lug", "eev", "sno", "zor",
];

pub struct Workload {
    rng: StdRng,
    words: Vec<String>,
    cards: Vec<CardSpec>,
}

/// One syllable for each of the number's three digits.
fn word(number: usize) -> String {
    let digits = [number / 100, number / 10 % 10, number % 10];
    digits.map(|digit| SYLLABLES[digit]).concat()
}

impl Workload {
    pub fn new() -> Self {
        let mut rng = StdRng::seed_from_u64(1);
        let words: Vec<_> = (0..1_000).map(word).collect();
        let mut cards = Vec::new();
        for _ in 0..900 {
            let mut card = CardSpec::random(&mut rng);
            let title: Vec<_> = words.sample(&mut rng, 4).cloned().collect();
            card.name = format!("{} {}", title.join(" "), card.name);
            cards.push(card);
        }
        Self { rng, words, cards }
    }

    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.rng.random_range(0..from.len())]
    }

    /// A listing of the card with this number. The median ask is 1.46 times the insured value.
    pub fn listing(&mut self, number: usize) -> Value {
        let card = &self.cards[number % self.cards.len()];
        // Twelve uniform draws less six are close to a standard normal one.
        let spread = (0..12).map(|_| self.rng.random::<f64>()).sum::<f64>() - 6.0;
        let insured = card.insured.unwrap_or(USD) / USD;
        let price = insured as f64 * 1.46 * (0.4 * spread).exp();

        let label = format!("card {number}");
        let mut event = listing_event(&label, &format!("{price:.2}"));
        let created_at = event["created_at"].clone();
        let account = address(&format!("listing {number}"));
        let url = format!("https://example.com/assets/solana/{}", address(&label));
        let data = &mut event["data"];
        data["name"] = json!(card.name);
        data["set"] = json!(card.stated_set());
        data["franchise"] = json!(card.franchise);
        data["grader"] = json!(card.grader);
        data["grade"] = json!(card.grade);
        data["insured_value_usdc"] = json!(insured.to_string());
        data["insured_value_as_of"] = created_at.clone();
        data["observed_at"] = created_at;
        data["listing_account"] = json!(account.to_string());
        data["source"] = json!("chain");
        data["listing_url"] = json!(url);
        event
    }

    /// A [`Self::listing`] as ingest decodes it.
    pub fn observation(&mut self, number: usize) -> anyhow::Result<Observation> {
        let event = self.listing(number).to_string();
        match decode_event(event.as_bytes(), Timestamp::now())? {
            FeedEvent::Market(seen) => Ok(*seen),
            other => bail!("listing {number} decodes as {other:?}"),
        }
    }

    /// Eight in ten look for a word in the title, one for a price range, and one for a mint.
    pub fn rules(&mut self, count: usize) -> String {
        let mut file = String::new();
        for number in 0..count {
            let conditions = self.conditions(number).join("\n");
            file += &format!("[[rule]]\nid = 'r{number}'\n{conditions}\n");
        }
        file
    }

    fn conditions(&mut self, number: usize) -> Vec<String> {
        let price: u32 = self.rng.random_range(10..500);
        let share: u32 = self.pick(&[55, 60, 70, 80, 90]);
        match number % 10 {
            0 => {
                let mint = address(&format!("card {number}"));
                vec![
                    format!("mint = '{mint}'"),
                    format!("max_price_usdc = {price}"),
                ]
            }
            1 => vec![
                format!("franchise = '{}'", self.pick(&["Pokemon", "One Piece"])),
                "min_grade = 9".to_owned(),
                format!("min_price_usdc = {}", price * 4),
                format!("max_price_usdc = {}", price * 4 + 25),
                format!("max_price_to_insured_pct = {}", share.min(70)),
            ],
            _ => self.title_conditions(price, share),
        }
    }

    fn title_conditions(&mut self, price: u32, share: u32) -> Vec<String> {
        let place = self.rng.random_range(0..self.words.len());
        let grader = self.pick(&["PSA", "PSA", "CGC", "Beckett"]);
        let grade = self.pick(&[8.0, 9.0, 9.5, 10.0]);
        let mut conditions = vec![
            format!("name_contains = '{}'", self.words[place]),
            format!("max_price_to_insured_pct = {share}"),
        ];
        let optional = [
            format!("grader = '{grader}'"),
            format!("min_grade = {grade}"),
            format!("max_price_usdc = {price}"),
        ];
        for condition in optional {
            if self.rng.random_bool(0.7) {
                conditions.push(condition);
            }
        }
        conditions
    }
}
