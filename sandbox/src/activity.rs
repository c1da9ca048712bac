//! Seeded traders who keep the market moving.
//!
//! A seed gives the same market only while the random draws keep their order.

use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use solana_pubkey::Pubkey;

use crate::{
    CardSpec, Standard, USD, World, address,
    cards::{log_normal, pick},
    world::Shared,
};

const CENT: u64 = USD / 100;
/// Brisker than the real market, and still inside the 120 webhooks a minute.
const PACE: Duration = Duration::from_millis(700);

const BIDDERS: usize = 12;

pub(crate) struct Traders {
    rng: StdRng,
    mints: Vec<Pubkey>,
    /// Cheap listings, which do not last.
    bargains: Vec<Pubkey>,
    /// The cards of the key's wallet.
    own: Vec<Pubkey>,
}

impl Traders {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: StdRng::seed_from_u64(seed),
            mints: Vec::new(),
            bargains: Vec::new(),
            own: Vec::new(),
        }
    }

    pub fn stock(&mut self, world: &mut World, cards: usize) {
        self.stock_listings(world, cards);
        self.stock_bids(world, cards / 2);
        self.stock_wallet(world);
        self.propose(world);
    }

    /// Mints the cards and lists a third of them, from before GrailSwap's feed begins.
    fn stock_listings(&mut self, world: &mut World, cards: usize) {
        world.faults.grailswap_blind = true;
        for _ in 0..cards.max(1) {
            let spec = CardSpec::random(&mut self.rng);
            self.mints.push(world.mint(spec));
        }
        for (number, mint) in self.mints.clone().into_iter().step_by(3).enumerate() {
            match number % 50 {
                0 => self.list_bargain(world, mint),
                1 => world.list_elsewhere(mint, USD / 2, "SOL", "ME"),
                _ => self.list_dear(world, mint),
            }
        }
        world.faults.grailswap_blind = false;
    }

    fn stock_bids(&mut self, world: &mut World, bids: usize) {
        for number in 0..BIDDERS {
            // One bidder in four has bid more than the escrow holds.
            let balance = if number % 4 == 3 { USD } else { 50_000 * USD };
            world.fund(bidder(number), balance);
        }
        for _ in 0..bids {
            let mint = pick(&mut self.rng, &self.mints);
            let share = self.rng.random_range(0.3..0.5);
            let number = self.rng.random_range(0..BIDDERS);
            let price = share_of_insured(world, mint, share);
            world.bid(mint, bidder(number), price, None);
        }
    }

    fn stock_wallet(&mut self, world: &mut World) {
        for (name, dollars) in [("Lugia", 240), ("Mewtwo GX", 90)] {
            let mint = world.mint(CardSpec::copy_of(&mut self.rng, name, dollars));
            world.transfer(mint, world.wallet);
            self.own.push(mint);
        }
        self.own.sort_unstable();
    }

    pub async fn trade(mut self, world: Shared) {
        for turn in 0..=u64::MAX {
            tokio::time::sleep(PACE).await;
            self.act(&mut world.lock(), turn);
        }
    }

    fn act(&mut self, world: &mut World, turn: u64) {
        let mint = pick(&mut self.rng, &self.mints);
        if world.owns(world.wallet, mint) {
            return;
        }
        let price = world
            .cards
            .get(&mint)
            .and_then(|card| Some(card.listing.as_ref()?.price));
        match turn % 30 {
            1 => self.list_below_a_bid(world, Standard::Core),
            11 => self.list_below_a_bid(world, Standard::Pnft),
            2 | 17 => {
                let held = self
                    .own
                    .iter()
                    .find(|mint| world.owns(world.wallet, **mint));
                let Some(&held) = held else {
                    return;
                };
                self.bid_on_own_card(world, held, turn);
            }
            // A demo may run for days, and an inbox only grows.
            29 if turn < 1_000 => self.propose(world),
            _ => {}
        }
        match (turn % 6, price) {
            (0 | 3, _) => self.list_bargain(world, mint),
            (1 | 4, _) if self.bargains.len() > 2 => {
                let buyer = address(&format!("collector {}", self.rng.random_range(40..80)));
                world.buy(self.bargains.remove(0), buyer);
            }
            (2, Some(price)) => self.cut_price(world, mint, price),
            (_, Some(_)) => world.delist(mint),
            (_, None) => self.list_dear(world, mint),
        }
    }

    /// A new card that can be bought and sold into a bid at once.
    fn list_below_a_bid(&mut self, world: &mut World, standard: Standard) {
        let dollars = self.rng.random_range(330..450);
        let spec = CardSpec::copy_of(&mut self.rng, "Charizard", dollars);
        let mint = world.mint(spec.of(standard));
        let bid = share_of_insured(world, mint, 0.86);
        world.bid(mint, bidder(0), bid, Some(3_600));
        list_at(world, mint, self.rng.random_range(0.7..0.79));
    }

    fn bid_on_own_card(&mut self, world: &mut World, mint: Pubkey, turn: u64) {
        let share = if turn == 17 {
            1.08
        } else {
            self.rng.random_range(0.85..1.0)
        };
        let price = share_of_insured(world, mint, share);
        world.bid(mint, bidder(1), price, None);
    }

    fn cut_price(&mut self, world: &mut World, mint: Pubkey, price: u64) {
        let kept_pct: u64 = self.rng.random_range(60..95);
        let cents = price * kept_pct / 100 / CENT;
        world.list(mint, cents.max(100) * CENT);
    }

    fn propose(&mut self, world: &mut World) {
        let wanted = pick(&mut self.rng, &self.own);
        let share = self.rng.random_range(0.95..1.2);
        let insured = Some(share_of_insured(world, wanted, share));
        let offered = world.mint(CardSpec {
            insured,
            ..CardSpec::copy_of(&mut self.rng, "Umbreon VMAX", 0)
        });
        world.propose(&[offered], 10 * USD, &[wanted]);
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

fn bidder(number: usize) -> Pubkey {
    address(&format!("bidder {number}"))
}

fn share_of_insured(world: &World, mint: Pubkey, share: f64) -> u64 {
    let insured = world
        .cards
        .get(&mint)
        .and_then(|card| card.spec.insured)
        .unwrap_or(50 * USD);
    (insured as f64 * share) as u64 / CENT * CENT
}

fn list_at(world: &mut World, mint: Pubkey, share: f64) {
    world.list(mint, share_of_insured(world, mint, share));
}
