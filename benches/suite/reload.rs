//! From saving a file of 100,000 rules to the first alert of a new one, over the real market's
//! book.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use crate::{market_stock, measure::Arrivals, workload::Workload};

/// No round number, so that the saves do not fall in step with the watcher's looks at the file.
const QUIET: Duration = Duration::from_millis(2_130);

async fn wait_for_quiet(arrivals: &mut Arrivals) -> anyhow::Result<()> {
    while let Ok(arrival) = timeout(QUIET, arrivals.next()).await {
        arrival?;
    }
    Ok(())
}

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
    sleep(Duration::from_secs(8)).await;
    for (mint, _) in &catalogue[..5] {
        // What the other rules have to say comes first.
        wait_for_quiet(&mut arrivals).await?;
        let more_rules = format!("{rules}[[rule]]\nid = 'added'\nmint = '{mint}'\n");
        site.write("rules.new", more_rules);
        std::fs::rename(site.path("rules.new"), site.path("rules.toml"))?;
        let saved_at = Instant::now();
        let wait = arrivals.next().await? - saved_at;
        println!("the new rule alerted {wait:.2?} after the file was saved");
    }
    Ok(())
}
