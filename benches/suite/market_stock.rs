//! A sandbox market of the real one's size.

use std::time::Duration;

use market::{Address, Card, time::Timestamp};
use rand::{SeedableRng, rngs::StdRng};
use sandbox::{CardSpec, Options, Pubkey, USD, address};

use crate::harness::Site;

pub const CARDS: usize = 200_000;
pub const LISTINGS: usize = 11_000;
pub const BIDS: usize = 50_000;
const BIDDERS: usize = 1_000;

/// A paid node's limits.
pub fn roomy_node() -> Options {
    Options {
        node_calls_per_10s: Some(1_000),
        ..Options::default()
    }
}

/// The card as a crawl would have stored it.
pub fn catalogued(mint: Pubkey, spec: CardSpec) -> (Address, Card) {
    let card = Card {
        set: spec.stated_set().map(Into::into),
        name: Some(spec.name.into()),
        franchise: Some(spec.franchise.into()),
        year: spec.year,
        number: spec.number.map(Into::into),
        autographed: Some(spec.is_autographed),
        certificate: spec.certificate.map(Into::into),
        vault: spec.vault.map(Into::into),
        grader: spec.grader.map(Into::into),
        grade: spec.grade.map(Into::into),
        image: spec.image.map(Into::into),
        insured_usdc: spec.insured.map(market::Usdc::from_micro),
        checked_at: Some(Timestamp::now()),
        ..Card::default()
    };
    (Address(mint.to_bytes()), card)
}

/// [`fill`], and has the site follow the chain on a [`roomy_node`].
pub fn stock(site: &mut Site, scale: usize) -> Vec<(Address, Card)> {
    site.configure("solana = { enabled = true, calls_per_10s = 900 }");
    fill(site, scale)
}

/// Fills the market with asks that are no deals. Returns the catalogue.
pub fn fill(site: &Site, scale: usize) -> Vec<(Address, Card)> {
    let mut world = site.world();
    world.faults.grailswap_blind = true;

    let mut rng = StdRng::seed_from_u64(1);
    let mut cards = Vec::new();
    for number in 0..CARDS * scale {
        let picture = address(&format!("picture {number}"));
        let spec = CardSpec {
            image: Some(format!("https://images.example.com/{picture}")),
            ..CardSpec::random(&mut rng)
        };
        let mint = world.mint(spec.clone());
        cards.push((mint, spec));
    }
    for (mint, spec) in &cards[..LISTINGS * scale] {
        world.list(*mint, spec.insured.unwrap_or(USD) * 3 / 2);
    }

    let bidder = |number: usize| address(&format!("bidder {}", number % (BIDDERS * scale)));
    for number in 0..BIDDERS * scale {
        world.fund(bidder(number), 500 * USD);
    }
    // Two bids a card, over every listed card and some unlisted ones.
    for number in 0..BIDS * scale {
        let (mint, spec) = &cards[number / 2];
        let price = spec.insured.unwrap_or(USD) / 2;
        world.bid(*mint, bidder(number), price, None);
    }

    cards
        .into_iter()
        .map(|(mint, spec)| catalogued(mint, spec))
        .collect()
}

/// Waits until the store holds the whole book.
pub async fn loaded(site: &Site, scale: usize) -> anyhow::Result<()> {
    let store = site.store().await;
    let whole_book = ((LISTINGS + BIDS) * scale) as i64;
    loop {
        let totals = store.book_totals().await?;
        if totals.listings + totals.open_bids >= whole_book {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(100 * scale as u64)).await;
    }
}
