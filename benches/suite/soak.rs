//! Twenty minutes of traffic with every source flapping and one channel down. Memory, files and the
//! database must level off.

use std::time::{Duration, Instant};

use anyhow::ensure;
use sandbox::Faults;

use crate::{
    harness::{DEAL, GONE, Site, free_port, listing_event},
    usage::Usage,
};

const MINUTES: u64 = 20;
const EVENTS_A_SECOND: u64 = 50;
const CARDS: u64 = 1_000;
const EVENTS_A_MINUTE: u64 = 60 * EVENTS_A_SECOND;
/// The faults change every ten seconds.
const EVENTS_A_SPELL: u64 = 10 * EVENTS_A_SECOND;

/// What is in use at the end of a minute.
struct Sample {
    megabytes: u64,
    open_files: u64,
    database_megabytes: u64,
}

/// Every other spell is free of faults.
fn faults_of(spell: u64) -> Faults {
    let none = Faults::default();
    match spell % 10 {
        1 => Faults {
            grailswap_status: Some(503),
            ..none
        },
        3 => Faults {
            collectorcrypt_status: Some(502),
            ..none
        },
        5 => Faults {
            node_status: Some(500),
            ..none
        },
        7 => Faults {
            silent_sockets: usize::MAX,
            ..none
        },
        9 => Faults {
            grailswap_status: Some(500),
            collectorcrypt_status: Some(503),
            node_status: Some(503),
            ..none
        },
        _ => none,
    }
}

async fn site_with_a_dead_channel() -> Site {
    let mut site = Site::new(&format!("{DEAL}{GONE}")).await;
    site.sandbox.simulate(1, 3_000);
    site.follow_chain();
    site.poll_grailswap();
    // Short, so that twenty minutes show what takes the defaults a month.
    site.configure(
        "log_retention = '2m'\nhistory_retention = '2m'\nsolana.reconcile_interval = '30s'",
    );
    let dead = format!(
        "{{ id = 'dead', kind = 'webhook', url = 'http://127.0.0.1:{}/', give_up_after = '1m' }}",
        free_port()
    );
    site.add_channels(&[dead]);
    site
}

fn database_megabytes(site: &Site) -> u64 {
    let size = |name| std::fs::metadata(site.path(name)).map_or(0, |file| file.len());
    (size("slabscout.db") + size("slabscout.db-wal")) >> 20
}

/// Empties the receiver, which would otherwise grow throughout, and counts what it had.
fn take_deliveries(site: &Site) -> usize {
    let mut inbox = site.receiver.inbox();
    let count = inbox.accepted.len();
    inbox.accepted.clear();
    inbox.attempts.clear();
    count
}

/// Compares the peak of the last quarter with that of the second.
fn ensure_level(name: &str, samples: &[Sample], read: fn(&Sample) -> u64) -> anyhow::Result<()> {
    let quarters: Vec<_> = samples.chunks(samples.len() / 4).collect();
    let peak = |quarter: &[Sample]| quarter.iter().map(read).max().unwrap_or(0);
    let earlier = peak(quarters[1]);
    let last = peak(quarters[3]);
    ensure!(
        last <= earlier * 11 / 10 + 4,
        "{name} grew from {earlier} to {last} in the last ten minutes"
    );
    Ok(())
}

pub async fn run() -> anyhow::Result<()> {
    let site = site_with_a_dead_channel().await;
    let process = site.run().await;
    let started = Instant::now();
    let mut pace = tokio::time::interval(Duration::from_secs(1) / EVENTS_A_SECOND as u32);
    let mut samples = Vec::new();
    let mut delivered = 0;
    for number in 1..=MINUTES * EVENTS_A_MINUTE {
        pace.tick().await;
        // Each round is 2.5% cheaper than the one before, so that deals keep alerting.
        let price = 79.0 * 0.975_f64.powi((number / CARDS) as i32);
        let card = format!("card {}", number % CARDS);
        site.push(&listing_event(&card, &format!("{price:.2}")))
            .await;

        if number % EVENTS_A_SPELL == 0 {
            site.world().faults = faults_of(number / EVENTS_A_SPELL);
        }
        if number % EVENTS_A_MINUTE == 0 {
            let usage = Usage::of(&process)?;
            let sample = Sample {
                megabytes: usage.megabytes,
                open_files: usage.open_files as u64,
                database_megabytes: database_megabytes(&site),
            };
            delivered += take_deliveries(&site);
            let waiting = site.metric("outbox_pending{channel=\"dead\"}").await;
            println!(
                "{:>4.0?}: {} MB, {} open files, database {} MB, {delivered} alerts delivered, \
                 {} waiting",
                started.elapsed(),
                sample.megabytes,
                sample.open_files,
                sample.database_megabytes,
                waiting.unwrap_or_default()
            );
            samples.push(sample);
        }
    }

    ensure_level("memory", &samples, |sample| sample.megabytes)?;
    ensure_level("open files", &samples, |sample| sample.open_files)?;
    ensure_level("the database", &samples, |sample| sample.database_megabytes)?;
    println!("memory, open files and the database are level over the last ten minutes");
    Ok(())
}
