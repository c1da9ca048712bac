//! From saving a file of 100,000 rules to the first alert of a new one, over the real market's
//! book.

use std::time::{Duration, Instant};

use crate::{market_stock, measure::Arrivals, workload::Workload};

pub async fn run() -> anyhow::Result<()> {
    let mut arrivals = Arrivals::start().await?;
    let mut site = arrivals.site(market_stock::roomy_node()).await;
    let catalogue = market_stock::stock(&mut site, 1);
    site.store().await.save_cards(&catalogue).await?;
    let rules = Workload::new().rules(100_000);
    site.write("rules.toml", &rules);
    let _process = site.run().await;
    market_stock::loaded(&site, 1).await?;
    // Each seller's ownership is checked meanwhile.
    tokio::time::sleep(Duration::from_secs(8)).await;
    for (mint, _) in &catalogue[..5] {
        // What the other rules have to say comes first.
        while tokio::time::timeout(Duration::from_millis(2_130), arrivals.next())
            .await
            .is_ok()
        {}
        site.write(
            "rules.new",
            format!("{rules}[[rule]]\nid = 'added'\nmint = '{mint}'\n"),
        );
        std::fs::rename(site.path("rules.new"), site.path("rules.toml"))?;
        let saved = Instant::now();
        println!(
            "the new rule alerted {:.2?} after the file was saved",
            arrivals.next().await? - saved
        );
    }
    Ok(())
}
