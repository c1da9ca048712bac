//! From a listing on the chain to its webhook, and to its purchase.

use std::time::{Duration, Instant};

use market::TradeState;
use sandbox::{CardSpec, USD};
use tokio::time::sleep;

use crate::{
    harness::{Site, trading::BUY},
    market_stock,
    measure::{Arrivals, PAUSE, SINGLES, report},
};

/// Each names the requests that show that its load was really on.
const LOADS: [(&str, &str, &str); 3] = [
    ("on a quiet market", "", ""),
    ("with a snapshot every second", "solana.reconcile_interval = '1s'", "getProgramAccounts"),
    ("during a crawl of the catalogue", "collectorcrypt.enabled = true", "/marketplace"),
];

pub async fn run() -> anyhow::Result<()> {
    for (label, settings, load) in LOADS {
        let mut arrivals = Arrivals::start().await?;
        let mut site = arrivals.site(market_stock::roomy_node()).await;
        let mut catalogue = market_stock::stock(&mut site, 1);
        site.configure(settings);
        // The rest is left for the crawl to find.
        catalogue.truncate(market_stock::BIDS / 2);
        let names: Vec<_> = (0..SINGLES * 2).map(|number| format!("card {number}")).collect();
        let mints: Vec<_> = names.iter().map(|name| site.mint(name)).collect();
        catalogue.extend(
            mints.iter().zip(&names).map(|(mint, name)| market_stock::catalogued(*mint, CardSpec::insured(name, 100))),
        );
        site.store().await.save_cards(&catalogue).await?;
        let _process = site.run().await;
        market_stock::loaded(&site, 1).await?;
        sleep(Duration::from_secs(5)).await;

        let (requests_before, mut times) = (site.requests(load).len(), Vec::new());
        for mint in mints {
            sleep(PAUSE).await;
            let started = {
                let mut world = site.world();
                world.list(mint, 70 * USD);
                Instant::now()
            };
            times.push(arrivals.next().await?.saturating_duration_since(started));
        }
        report(label, times);
        if !load.is_empty() {
            println!("  meanwhile: {} requests for {load}", site.requests(load).len() - requests_before);
        }
    }
    Ok(())
}

pub async fn trade() -> anyhow::Result<()> {
    let site = Site::trading(BUY, "auto").await;
    let mints: Vec<_> = (0..100).map(|number| site.mint(&format!("card {number}"))).collect();
    let (_processes, mut times) = (site.run_trading().await, Vec::new());
    site.wait_for_metric("inventory{item=\"cards\"}", 100).await;
    for mint in mints {
        let started = Instant::now();
        site.world().list(mint, 70 * USD);
        sleep(PAUSE * 3).await;
        site.trade(mint, TradeState::Confirmed).await;
        times.extend(site.requests("/submit").last().map(|(at, _)| *at - started));
    }
    report("listing to executed purchase, with the sandbox", times);
    Ok(())
}
