//! `backtest` of a file, and how its memory follows the book and not the file.

use std::{
    fs::File,
    io::{BufWriter, Write},
    time::{Duration, Instant},
};

use crate::{harness::Site, usage::Usage, workload::Workload};

pub async fn run() -> anyhow::Result<()> {
    let mut workload = Workload::new();
    let site = Site::new(&workload.rules(1_000)).await;
    for (events, cards) in [(400_000, 11_000), (1_600_000, 11_000), (400_000, 200_000)] {
        let mut file = BufWriter::new(File::create(site.path("events.jsonl"))?);
        for number in 0..events {
            writeln!(file, "{}", workload.listing(number % cards))?;
        }
        file.into_inner()?.sync_all()?;

        let started = Instant::now();
        let mut process = site.spawn(&["backtest", "events.jsonl"]);
        let mut peak = 0;
        while process.is_running() {
            // It may exit between the two looks.
            if let Ok(usage) = Usage::of(&process) {
                peak = usage.peak_megabytes;
            }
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
