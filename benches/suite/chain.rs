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

/// What else the process has to do while it is timed.
struct Load {
    label: &'static str,
    settings: &'static str,
    /// The requests that show that the load was really on.
    evidence: Option<&'static str>,
}

const LOADS: [Load; 3] = [
    Load {
        label: "on a quiet market",
        settings: "",
        evidence: None,
    },
    Load {
        label: "with a snapshot every second",
        settings: "solana.reconcile_interval = '1s'",
        evidence: Some("getProgramAccounts"),
    },
    Load {
        label: "during a crawl of the catalogue",
        settings: "collectorcrypt.enabled = true",
        evidence: Some("/marketplace"),
    },
];

/// When each account's notification reached a subscriber that does nothing else.
async fn subscribe(site: &Site) -> anyhow::Result<mpsc::UnboundedReceiver<Instant>> {
    let url = site.sandbox.node_url().replacen("http", "ws", 1);
    let url: SocketUrl = serde_json::from_value(url.into())?;
    let (sender, mut times) = mpsc::unbounded_channel();
    observer().spawn(async move {
        let socket = Socket::connect(url).await?;
        let mut notices = socket.subscribe().await?;
        // The first message only says that the subscription stands.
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
    for load in &LOADS {
        time_listings(load).await?;
    }
    Ok(())
}

async fn time_listings(load: &Load) -> anyhow::Result<()> {
    let mut arrivals = Arrivals::start().await?;
    let mut site = arrivals.site(market_stock::roomy_node()).await;
    let mut catalogue = market_stock::stock(&mut site, 1);
    site.configure(load.settings);
    // The rest is left for the crawl to find.
    catalogue.truncate(market_stock::BIDS / 2);
    let mut mints = Vec::new();
    for number in 0..SINGLES * 2 {
        let name = format!("card {number}");
        let mint = site.mint(&name);
        mints.push(mint);
        catalogue.push(market_stock::catalogued(
            mint,
            CardSpec::insured(&name, 100),
        ));
    }
    site.store().await.save_cards(&catalogue).await?;
    let _process = site.run().await;
    market_stock::loaded(&site, 1).await?;
    sleep(Duration::from_secs(5)).await;

    let mut notices = subscribe(&site).await?;
    let requests_before = load.evidence.map_or(0, |part| site.requests(part).len());
    let mut to_webhook = Vec::new();
    let mut in_node = Vec::new();
    for mint in mints {
        sleep(PAUSE).await;
        // The clock starts before the world is unlocked, and so before the node can tell anyone.
        let listed_at = {
            let mut world = site.world();
            world.list(mint, 70 * USD);
            Instant::now()
        };
        let alerted_at = arrivals.next().await?;
        let noticed_at = notices.recv().await.context("the socket closed")?;
        to_webhook.push(alerted_at.saturating_duration_since(listed_at));
        in_node.push(noticed_at.saturating_duration_since(listed_at));
    }

    report(load.label, to_webhook);
    report("  of which the node, to a bare subscriber", in_node);
    if let Some(part) = load.evidence {
        let requests = site.requests(part).len() - requests_before;
        println!("  meanwhile: {requests} requests for {part}");
    }
    Ok(())
}

pub async fn trade() -> anyhow::Result<()> {
    let site = Site::trading(BUY, "auto").await;
    let mut mints = Vec::new();
    for number in 0..100 {
        mints.push(site.mint(&format!("card {number}")));
    }
    let _processes = site.run_trading().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 100).await;

    let mut times = Vec::new();
    for mint in mints {
        let listed_at = Instant::now();
        site.world().list(mint, 70 * USD);
        sleep(PAUSE * 3).await;
        site.trade(mint, TradeState::Confirmed).await;
        let (submitted_at, _) = site
            .requests("/submit")
            .pop()
            .context("nothing was submitted")?;
        times.push(submitted_at - listed_at);
    }
    report("listing to executed purchase, with the sandbox", times);
    Ok(())
}
