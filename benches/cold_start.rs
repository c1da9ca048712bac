//! Starts the real binary on a full-size market in the sandbox, and reports the time to a complete book and the memory.
//!
//! `cargo bench --bench cold_start -- [SCALE]`

use std::{
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::Context;
use market::{Address, Card, time::Timestamp};
use rand::{SeedableRng, rngs::StdRng};
use sandbox::{CardSpec, Options, Sandbox, USD, address};
use store::{Database, Store};

/// Fills the market, and returns the catalogue that an earlier crawl would have stored.
fn stock(sandbox: &Sandbox, [cards, listings, bids, bidders]: [usize; 4]) -> Vec<(Address, Card)> {
    let (mut world, mut rng) = (sandbox.world(), StdRng::seed_from_u64(1));
    world.faults.grailswap_blind = true;
    let specs: Vec<_> = (0..cards).map(|_| CardSpec::random(&mut rng)).collect();
    let mints: Vec<_> = specs.iter().map(|spec| world.mint(spec.clone())).collect();
    let insured = |number: usize| specs[number].insured.unwrap_or(USD);
    (0..listings).for_each(|number| world.list(mints[number], insured(number) * 3 / 2));
    let bidder = |number: usize| address(&format!("bidder {}", number % bidders));
    (0..bidders).for_each(|number| world.fund(bidder(number), 500 * USD));
    // Two bids a card, over every listed card and some unlisted ones.
    (0..bids).for_each(|number| world.bid(mints[number / 2], bidder(number), insured(number / 2) / 2, None));
    let card = |spec: CardSpec| Card {
        name: Some(spec.name.into()),
        set: Some(spec.set.into()),
        franchise: Some(spec.franchise.into()),
        grader: spec.grader.map(Into::into),
        grade: spec.grade.map(Into::into),
        insured_usdc: spec.insured.map(market::Usdc::from_micro),
        checked_at: Some(Timestamp::now()),
        ..Card::default()
    };
    mints.iter().map(|mint| Address(mint.to_bytes())).zip(specs.into_iter().map(card)).collect()
}

/// Resident megabytes now and at the peak, and seconds of processor time.
fn usage(process: u32) -> anyhow::Result<(u64, u64, f64)> {
    let [status, stat] = ["status", "stat"].map(|file| std::fs::read_to_string(format!("/proc/{process}/{file}")));
    let status = status?;
    let megabytes = |key| {
        status
            .lines()
            .find_map(|line| Some(line.strip_prefix(key)?.trim().strip_suffix(" kB")?.parse::<u64>().ok()? / 1024))
    };
    let ticks: u64 = stat?.split(' ').skip(13).take(2).flat_map(str::parse::<u64>).sum();
    Ok((megabytes("VmRSS:").context("no VmRSS")?, megabytes("VmHWM:").context("no VmHWM")?, ticks as f64 / 100.0))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let scale: usize = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1);
    let sizes @ [cards, listings, bids, _] = [200_000, 11_000, 50_000, 1_000].map(|size| size * scale);
    let sandbox = Sandbox::start(Options { node_calls_per_10s: 1_000, ..Options::default() }).await?;
    let folder = tempfile::tempdir()?;
    let store = Store::open(&Database::Sqlite(folder.path().join("slabscout.db"))).await?;
    store.save_cards(&stock(&sandbox, sizes)).await?;
    let (url, node) = (&sandbox.url, sandbox.node_url());
    let config = format!(
        "listen = '127.0.0.1:0'\nsolana = {{ rpc_url = '{node}', calls_per_10s = 900 }}\n\
         collectorcrypt = {{ url = '{url}', enabled = false }}\ngrailswap.url = '{url}'"
    );
    std::fs::write(folder.path().join("slabscout.toml"), config)?;

    let params = serde_json::json!(["CcmRKTuZCGJBWQwMHvDYApBRvSZNHqGJXkznqpDTSQUr", {"encoding": "base64", "commitment": "confirmed"}]);
    let (call, started) =
        (serde_json::json!({"id": 1, "method": "getProgramAccounts", "params": params}), Instant::now());
    venues::http::loopback_client()?.post(&node).json(&call).send().await?.bytes().await?;
    let node_share = started.elapsed();

    let started = Instant::now();
    let mut process =
        Command::new(env!("CARGO_BIN_EXE_slabscout")).arg("run").current_dir(&folder).stdout(Stdio::null()).spawn()?;
    while store.book_totals().await.map(|totals| totals.listings + totals.open_bids)? < (listings + bids) as i64 {
        anyhow::ensure!(process.try_wait()?.is_none(), "slabscout exited");
        tokio::time::sleep(Duration::from_millis(100) * scale as u32).await;
    }
    let total = started.elapsed();
    println!(
        "{listings} listings and {bids} bids: {total:.2?} in all, {node_share:.2?} in the node, {:.2?} our own",
        total.saturating_sub(node_share)
    );

    tokio::time::sleep(Duration::from_secs(20) * scale as u32).await;
    let (.., busy_before) = usage(process.id())?;
    tokio::time::sleep(Duration::from_secs(30)).await;
    let (resident, peak, busy) = usage(process.id())?;
    println!("idle with {cards} cards: {resident} MB (peak {peak} MB), {:.1}% of a core", (busy - busy_before) / 0.3);
    Ok(process.kill()?)
}
