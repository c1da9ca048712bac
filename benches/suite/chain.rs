//! From a listing on the chain to its webhook, and to its purchase.

use std::time::{Duration, Instant};

use anyhow::Context;
use futures::StreamExt;
use market::TradeState;
use net::SocketUrl;
use sandbox::{CardSpec, USD};
use tokio::{sync::mpsc, time::sleep};
use venues::solana::{Notice, Socket};

use crate::{
    harness::{Site, trading::BUY},
    market_stock,
    measure::{Arrivals, PAUSE, SINGLES, observer, report},
};

/// Each names the requests that show that its load was really on.
const LOADS: [(&str, &str, &str); 3] = [
    ("on a quiet market", "", ""),
    (
        "with a snapshot every second",
        "solana.reconcile_interval = '1s'",
        "getProgramAccounts",
    ),
    (
        "during a crawl of the catalogue",
        "collectorcrypt.enabled = true",
        "/marketplace",
    ),
];

/// When each account's notification reached a subscriber that does nothing else.
async fn subscribe(site: &Site) -> anyhow::Result<mpsc::UnboundedReceiver<Instant>> {
    let url: SocketUrl =
        serde_json::from_value(site.sandbox.node_url().replacen("http", "ws", 1).into())?;
    let (sender, mut times) = mpsc::unbounded_channel();
    observer().spawn(async move {
        let socket = Socket::connect(url).await?;
        let mut notices = socket.subscribe().await?;
        sender.send(Instant::now())?;
        while let Some(notice) = notices.next().await {
            if let Notice::Account { .. } = notice {
                sender.send(Instant::now())?;
            }
        }
        anyhow::Ok(())
    });
    times.recv().await.context("cannot subscribe")?;
    Ok(times)
}

pub async fn run() -> anyhow::Result<()> {
    for (label, settings, load) in LOADS {
        let mut arrivals = Arrivals::start().await?;
        let mut site = arrivals.site(market_stock::roomy_node()).await;
        let mut catalogue = market_stock::stock(&mut site, 1);
        site.configure(settings);
        // The rest is left for the crawl to find.
        catalogue.truncate(market_stock::BIDS / 2);
        let names: Vec<_> = (0..SINGLES * 2)
            .map(|number| format!("card {number}"))
            .collect();
        let mints: Vec<_> = names.iter().map(|name| site.mint(name)).collect();
        catalogue.extend(
            mints
                .iter()
                .zip(&names)
                .map(|(mint, name)| market_stock::catalogued(*mint, CardSpec::insured(name, 100))),
        );
        site.store().await.save_cards(&catalogue).await?;
        let _process = site.run().await;
        market_stock::loaded(&site, 1).await?;
        sleep(Duration::from_secs(5)).await;

        let mut notices = subscribe(&site).await?;
        let (requests_before, mut times, mut in_node) =
            (site.requests(load).len(), Vec::new(), Vec::new());
        for mint in mints {
            sleep(PAUSE).await;
            let started = {
                let mut world = site.world();
                world.list(mint, 70 * USD);
                Instant::now()
            };
            times.push(arrivals.next().await?.saturating_duration_since(started));
            in_node.push(
                notices
                    .recv()
                    .await
                    .context("the socket closed")?
                    .saturating_duration_since(started),
            );
        }
        report(label, times);
        report("  of which the node, to a bare subscriber", in_node);
        if !load.is_empty() {
            println!(
                "  meanwhile: {} requests for {load}",
                site.requests(load).len() - requests_before
            );
        }
    }
    Ok(())
}

pub async fn trade() -> anyhow::Result<()> {
    let site = Site::trading(BUY, "auto").await;
    let mints: Vec<_> = (0..100)
        .map(|number| site.mint(&format!("card {number}")))
        .collect();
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
