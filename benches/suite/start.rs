//! A cold start with default settings on a full-size market, against a node that has the public
//! one's limits.

use std::time::{Duration, Instant};

use market::TradeState;
use sandbox::{CardSpec, Standard, USD};
use tokio::time::sleep;

use crate::{
    harness::{Site, eventually},
    market_stock,
    measure::report,
};

/// A third of the standing listings match the last rule, and wait to be read again.
const RULES: &str = "[[rule]]\nid = 'flip'\non = 'arbitrage'\n[[rule]]\nid = 'buy'\naction = \
                     'buy'\nname_contains = 'Wanted'\nmax_price_to_insured_pct = 80\n[[rule]]\nid \
                     = 'cheap'\nmax_price_usdc = 40\n";
const FLIPS: usize = 40;
const BETWEEN_FLIPS: Duration = Duration::from_secs(1);

pub async fn run() -> anyhow::Result<()> {
    let mut site = Site::trading_on(RULES, "auto", None).await;
    market_stock::fill(&site, 1);
    site.configure("collectorcrypt.page_interval = '5s'");
    let cards: Vec<_> = (0..FLIPS)
        .map(|number| site.mint(&format!("card {number}")))
        .collect();
    // Half of the flips are a new ask under a standing bid, and half a new bid over a standing ask.
    for (number, mint) in cards.iter().enumerate() {
        match number % 2 {
            0 => site.bid(*mint, &format!("flip bidder {number}"), 120),
            _ => site.world().list(*mint, 100 * USD),
        }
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
        for (number, mint) in cards.iter().enumerate() {
            let made_at = Instant::now();
            match number % 2 {
                0 => site.world().list(*mint, 100 * USD),
                _ => site.bid(*mint, &format!("flip bidder {number}"), 120),
            }
            waits.push(arrival(&site, *mint).await - made_at);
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
async fn arrival(site: &Site, mint: sandbox::Pubkey) -> Instant {
    let mint = mint.to_string();
    let mut arrived = None;
    eventually("a flip", async || {
        let inbox = site.receiver.inbox();
        let is_flip = |alert: &serde_json::Value| {
            alert["data"]["mint"] == mint && alert["data"]["rule"] == "flip"
        };
        arrived = inbox
            .accepted
            .iter()
            .rposition(is_flip)
            .map(|position| inbox.attempts[position].0);
        arrived.is_some()
    })
    .await;
    arrived.unwrap_or_else(Instant::now)
}
