//! The time to a complete book on a full-size market, and what it takes to hold it.

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::sleep;
use venues::solana::addresses::MARKETPLACE;

use crate::{
    harness::Site,
    market_stock::{self, BIDS, CARDS, LISTINGS},
    usage::Usage,
};

const REST: Duration = Duration::from_secs(30);

/// How long the node takes to serve the market's accounts to a caller that does nothing with them.
async fn time_in_node(site: &Site) -> anyhow::Result<Duration> {
    let config = json!({"encoding": "base64", "commitment": "confirmed"});
    let call = json!({"id": 1, "method": "getProgramAccounts", "params": [MARKETPLACE, config]});
    let started = Instant::now();
    let request = site.http.post(site.sandbox.node_url()).json(&call);
    request.timeout(REST * 4).send().await?.bytes().await?;
    Ok(started.elapsed())
}

pub async fn run(scale: usize) -> anyhow::Result<()> {
    let mut site = Site::with_options(engine::STARTER_RULES, market_stock::roomy_node()).await;
    let catalogue = market_stock::stock(&mut site, scale);
    site.store().await.save_cards(&catalogue).await?;

    let in_node = time_in_node(&site).await?;
    let started = Instant::now();
    let process = site.spawn(&["run"]);
    market_stock::loaded(&site, scale).await?;
    let own = started.elapsed().saturating_sub(in_node);
    println!(
        "{} listings and {} bids: {own:.2?} to load, besides {in_node:.2?} in the node",
        LISTINGS * scale,
        BIDS * scale
    );

    // Each seller's ownership is checked meanwhile.
    sleep(Duration::from_secs(20) * scale as u32).await;
    let before = Usage::of(&process)?;
    sleep(REST).await;
    let after = Usage::of(&process)?;
    let load = (after.busy_seconds - before.busy_seconds) / REST.as_secs_f64() * 100.0;
    println!(
        "idle with {} cards: {} MB (peak {} MB), {load:.1}% of a core",
        CARDS * scale,
        after.megabytes,
        after.peak_megabytes
    );
    Ok(())
}
