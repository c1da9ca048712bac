//! A sandbox market of the real one's size.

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
        name: Some(spec.name.into()),
        set: Some(spec.set.into()),
        franchise: Some(spec.franchise.into()),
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
    let (mut world, mut rng) = (site.world(), StdRng::seed_from_u64(1));
    world.faults.grailswap_blind = true;
    let picture = |number| {
        format!(
            "https://images.example.com/{}",
            address(&format!("picture {number}"))
        )
    };
    let specs: Vec<_> = (0..CARDS * scale)
        .map(|number| CardSpec {
            image: Some(picture(number)),
            ..CardSpec::random(&mut rng)
        })
        .collect();
    let mints: Vec<_> = specs.iter().map(|spec| world.mint(spec.clone())).collect();
    let insured = |number: usize| specs[number].insured.unwrap_or(USD);
    (0..LISTINGS * scale).for_each(|number| world.list(mints[number], insured(number) * 3 / 2));
    let bidder = |number: usize| address(&format!("bidder {}", number % (BIDDERS * scale)));
    (0..BIDDERS * scale).for_each(|number| world.fund(bidder(number), 500 * USD));
    // Two bids a card, over every listed card and some unlisted ones.
    (0..BIDS * scale).for_each(|number| {
        world.bid(
            mints[number / 2],
            bidder(number),
            insured(number / 2) / 2,
            None,
        )
    });
    mints
        .into_iter()
        .zip(specs)
        .map(|(mint, spec)| catalogued(mint, spec))
        .collect()
}

/// Waits until the store holds the whole book.
pub async fn loaded(site: &Site, scale: usize) -> anyhow::Result<()> {
    let store = site.store().await;
    while store
        .book_totals()
        .await
        .map(|totals| totals.listings + totals.open_bids)?
        < ((LISTINGS + BIDS) * scale) as i64
    {
        tokio::time::sleep(std::time::Duration::from_millis(100 * scale as u64)).await;
    }
    Ok(())
}
