//! Seeded traders who keep the market moving.

use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use solana_pubkey::Pubkey;

use crate::{
    CardSpec, Shared, USD, World, address,
    cards::{log_normal, pick},
};

const CENT: u64 = USD / 100;
/// Brisker than the real market, and still inside the 120 webhooks a minute.
const PACE: Duration = Duration::from_millis(700);

pub(crate) struct Traders {
    rng: StdRng,
    mints: Vec<Pubkey>,
    /// Cheap listings, which do not last.
    bargains: Vec<Pubkey>,
}

impl Traders {
    pub fn new(seed: u64) -> Self {
        Self { rng: StdRng::seed_from_u64(seed), mints: Vec::new(), bargains: Vec::new() }
    }

    /// Mints the cards and lists a third of them, from before GrailSwap's feed begins.
    pub fn stock(&mut self, world: &mut World, cards: usize) {
        world.faults.grailswap_blind = true;
        self.mints = (0..cards.max(1)).map(|_| world.mint(CardSpec::random(&mut self.rng))).collect();
        for (number, mint) in self.mints.clone().into_iter().step_by(3).enumerate() {
            match number % 50 {
                0 => self.list_bargain(world, mint),
                1 => world.list_elsewhere(mint, USD / 2, "SOL", "ME"),
                _ => self.list_dear(world, mint),
            }
        }
        world.faults.grailswap_blind = false;
    }

    pub async fn trade(mut self, world: Shared) {
        for turn in 0_u64.. {
            tokio::time::sleep(PACE).await;
            self.act(&mut world.lock(), turn);
        }
    }

    fn act(&mut self, world: &mut World, turn: u64) {
        let mint = pick(&mut self.rng, &self.mints);
        let price = world.cards.get(&mint).and_then(|card| Some(card.listing.as_ref()?.price));
        match (turn % 6, price) {
            (0 | 3, _) => self.list_bargain(world, mint),
            (1 | 4, _) if self.bargains.len() > 2 => {
                let buyer = address(&format!("collector {}", self.rng.random_range(40..80)));
                world.buy(self.bargains.remove(0), buyer);
            }
            (2, Some(price)) => world.list(mint, (price * self.rng.random_range(60..95) / 100 / CENT).max(100) * CENT),
            (_, Some(_)) => world.delist(mint),
            (_, None) => self.list_dear(world, mint),
        }
    }

    fn list_bargain(&mut self, world: &mut World, mint: Pubkey) {
        list_at(world, mint, self.rng.random_range(0.55..0.8));
        self.bargains.push(mint);
    }

    /// The real median ask is 1.46 times the insured value.
    fn list_dear(&mut self, world: &mut World, mint: Pubkey) {
        list_at(world, mint, log_normal(&mut self.rng, 1.46, 0.25).max(0.95));
    }
}

fn list_at(world: &mut World, mint: Pubkey, share_of_insured: f64) {
    let insured = world.cards.get(&mint).and_then(|card| card.spec.insured).unwrap_or(50 * USD);
    world.list(mint, (insured as f64 * share_of_insured) as u64 / CENT * CENT);
}
