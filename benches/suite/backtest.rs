//! `backtest` of a file, and how its memory follows the book and not the file.

use std::{
    fs::File,
    io::{BufWriter, Write},
    time::{Duration, Instant},
};

use crate::{harness::Site, measure::Usage, workload::Workload};

pub async fn run() -> anyhow::Result<()> {
    let mut workload = Workload::new();
    let site = Site::new(&workload.rules(1_000)).await;
    for (events, cards) in [(400_000, 11_000), (1_600_000, 11_000), (400_000, 200_000)] {
        let mut file = BufWriter::new(File::create(site.path("events.jsonl"))?);
        (0..events)
            .try_for_each(|number| writeln!(file, "{}", workload.listing(number % cards)))?;
        file.into_inner()?.sync_all()?;
        let (started, mut process, mut peak) =
            (Instant::now(), site.spawn(&["backtest", "events.jsonl"]), 0);
        while process.is_running() {
            peak = Usage::of(&process).map_or(peak, |usage| usage.peak_megabytes);
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let rate = events as f64 / started.elapsed().as_secs_f64();
        let summary = process.finish().await.succeeded().stderr;
        println!(
            "{} on {cards} cards: {rate:.0} events a second, peak {peak} MB",
            summary.trim()
        );
    }
    Ok(())
}
