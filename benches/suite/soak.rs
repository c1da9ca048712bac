//! Twenty minutes of traffic with every source flapping and one channel down. Memory, files and the
//! database must level off.

use std::time::{Duration, Instant};

use anyhow::ensure;
use sandbox::Faults;

use crate::{
    harness::{DEAL, GONE, Site, free_port, listing_event},
    measure::Usage,
};

const MINUTES: u64 = 20;
const EVENTS_A_SECOND: u64 = 50;
const CARDS: u64 = 1_000;
const FLAP: u64 = 10;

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

pub async fn run() -> anyhow::Result<()> {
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
    let (process, started, mut samples) = (site.run().await, Instant::now(), Vec::new());
    let (mut pace, mut delivered) = (
        tokio::time::interval(Duration::from_secs(1) / EVENTS_A_SECOND as u32),
        0,
    );
    for number in 1..=MINUTES * 60 * EVENTS_A_SECOND {
        pace.tick().await;
        // Each round is 2.5% cheaper than the one before, so that deals keep alerting.
        let price = 79.0 * 0.975_f64.powi((number / CARDS) as i32);
        site.push(&listing_event(
            &format!("card {}", number % CARDS),
            &format!("{price:.2}"),
        ))
        .await;
        if number % (FLAP * EVENTS_A_SECOND) == 0 {
            site.world().faults = faults_of(number / (FLAP * EVENTS_A_SECOND));
        }
        if number % (60 * EVENTS_A_SECOND) == 0 {
            let size = |name| std::fs::metadata(site.path(name)).map_or(0, |file| file.len());
            let (usage, database) = (
                Usage::of(&process)?,
                (size("slabscout.db") + size("slabscout.db-wal")) >> 20,
            );
            delivered += std::mem::take(&mut *site.receiver.inbox()).accepted.len();
            let waiting = site
                .metric("outbox_pending{channel=\"dead\"}")
                .await
                .unwrap_or_default();
            println!(
                "{:>4.0?}: {} MB, {} open files, database {database} MB, {delivered} alerts \
                 delivered, {waiting} waiting",
                started.elapsed(),
                usage.megabytes,
                usage.open_files
            );
            samples.push([usage.megabytes, usage.open_files as u64, database]);
        }
    }
    let quarters: Vec<_> = samples.chunks(samples.len() / 4).collect();
    for (place, name) in ["memory", "open files", "the database"]
        .into_iter()
        .enumerate()
    {
        let [earlier, last] = [1, 3].map(|quarter| {
            quarters[quarter]
                .iter()
                .map(|sample| sample[place])
                .max()
                .unwrap_or(0)
        });
        ensure!(
            last <= earlier * 11 / 10 + 4,
            "{name} grew from {earlier} to {last} in the last ten minutes"
        );
    }
    println!("memory, open files and the database are level over the last ten minutes");
    Ok(())
}
