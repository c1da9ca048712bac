//! A cold start with default settings on a full-size market, against a node that has the public
//! one's limits.

use std::time::{Duration, Instant};

use market::TradeState;
use sandbox::{CardSpec, Pubkey, Standard, USD};
use serde_json::Value;
use tokio::time::sleep;

use crate::{
    harness::{Site, eventually},
    market_stock,
    measure::report,
};

/// A third of the standing listings match the last rule, and wait to be read again.
const RULES: &str = "
[[rule]]
id = 'flip'
on = 'arbitrage'

[[rule]]
id = 'buy'
action = 'buy'
name_contains = 'Wanted'
max_price_to_insured_pct = 80

[[rule]]
id = 'cheap'
max_price_usdc = 40
";
const FLIPS: usize = 40;
const BETWEEN_FLIPS: Duration = Duration::from_secs(1);

/// A card with an ask under a bid, once both are placed.
struct Flip {
    mint: Pubkey,
    bidder: String,
    /// Which side is on the market before the start.
    bid_stands: bool,
}

impl Flip {
    fn place_standing_side(&self, site: &Site) {
        if self.bid_stands {
            self.bid(site);
        } else {
            self.list(site);
        }
    }

    fn place_new_side(&self, site: &Site) {
        if self.bid_stands {
            self.list(site);
        } else {
            self.bid(site);
        }
    }

    fn bid(&self, site: &Site) {
        site.bid(self.mint, &self.bidder, 120);
    }

    fn list(&self, site: &Site) {
        site.world().list(self.mint, 100 * USD);
    }
}

pub async fn run() -> anyhow::Result<()> {
    let mut site = Site::trading_on(RULES, "auto", None).await;
    market_stock::fill(&site, 1);
    site.configure("collectorcrypt.page_interval = '5s'");
    let mut flips = Vec::new();
    for number in 0..FLIPS {
        let flip = Flip {
            mint: site.mint(&format!("card {number}")),
            bidder: format!("flip bidder {number}"),
            bid_stands: number % 2 == 0,
        };
        flip.place_standing_side(&site);
        flips.push(flip);
    }
    let wanted = site
        .world()
        .mint(CardSpec::insured("Wanted", 100).of(Standard::Pnft));

    let _signer = site.spawn_signer();
    let started = Instant::now();
    let _process = site.spawn(&["run"]);
    let flip_all = async {
        // Before it has the market's accounts, it cannot know the other side of a flip.
        eventually("the snapshot", async || {
            site.requests("getProgramAccounts").len() >= 4
        })
        .await;
        println!("the snapshot was asked for after {:.1?}", started.elapsed());
        let mut waits = Vec::new();
        for flip in &flips {
            let made_at = Instant::now();
            flip.place_new_side(&site);
            waits.push(arrival(&site, flip.mint).await - made_at);
            sleep(BETWEEN_FLIPS.saturating_sub(made_at.elapsed())).await;
        }
        waits
    };
    let load = async {
        market_stock::loaded(&site, 1).await?;
        println!("the whole book was stored after {:.1?}", started.elapsed());
        anyhow::Ok(())
    };
    let (waits, loaded) = tokio::join!(flip_all, load);
    loaded?;
    println!("the first five flips took {:.0?}", &waits[..5]);
    if let Some((number, wait)) = waits.iter().enumerate().max_by_key(|(_, wait)| **wait) {
        println!("the slowest was flip {}, at {wait:.0?}", number + 1);
    }
    report("a new flip during the start", waits);

    let listed_at = Instant::now();
    site.world().list(wanted, 70 * USD);
    site.trade(wanted, TradeState::Confirmed).await;
    println!(
        "a pNFT that was not yet in the catalogue was bought in {:.0?}",
        listed_at.elapsed()
    );
    let standing = site
        .receiver
        .alerts()
        .iter()
        .filter(|alert| alert["data"]["rule"] == "cheap")
        .count();
    println!("standing matches read by then: {standing}");
    println!(
        "calls to the node: {}, of which refused: {}",
        site.requests("/solana/").len(),
        site.throttled_calls()
    );
    Ok(())
}

/// When the flip on a card reached the receiver.
async fn arrival(site: &Site, mint: Pubkey) -> Instant {
    let mint = mint.to_string();
    let is_flip = |alert: &Value| alert["data"]["mint"] == mint && alert["data"]["rule"] == "flip";
    let find_arrival = || {
        let inbox = site.receiver.inbox();
        // The receiver refuses nothing, so the two lists run side by side.
        let position = inbox.accepted.iter().rposition(is_flip)?;
        let (arrived_at, _) = &inbox.attempts[position];
        Some(*arrived_at)
    };
    eventually("a flip", async || find_arrival().is_some()).await;
    find_arrival().expect("the flip has arrived")
}
