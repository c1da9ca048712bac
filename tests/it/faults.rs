//! A cluster whose every part is killed gives the alerts of an undisturbed run.
//!
//! `FAULT_EVENTS=20000 scripts/test faults` runs it at full length.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::atomic::{AtomicUsize, Ordering},
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::json;
use tokio::time::sleep;

use crate::harness::{
    Cluster, DEAL, GONE, Replica, SECRET_IN, Site, eventually, free_port, listing_event,
};

/// Cards are spread over this many senders, so that each card's events keep their order.
const LANES: usize = 16;
/// A delivery that began this shortly before a kill may not have been recorded.
const IN_FLIGHT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill(usize),
    Broker,
    Postgres,
    Rebalance,
    Rewind,
}

/// Asks and sales, a second apart. Delistings are left out: their alerts wait five seconds on the
/// wall clock.
fn recording(rng: &mut StdRng, count: usize) -> Vec<Vec<String>> {
    let mut lanes = vec![Vec::new(); LANES];
    let mut listed = HashSet::new();
    let start = jiff::Timestamp::now().as_second() - count as i64;
    for number in 0..count {
        let card = rng.random_range(0..count / 8);
        let mut event = listing_event(
            &format!("card {card}"),
            &rng.random_range(40..140).to_string(),
        );
        event["created_at"] = json!(start + number as i64);
        if !listed.insert(card) && rng.random_ratio(1, 4) {
            listed.remove(&card);
            event["type"] = json!("market.listing.removed");
            event["data"]["reason"] = json!("sold");
        }
        lanes[card % LANES].push(event.to_string());
    }
    lanes
}

/// Sends each event until it is acknowledged, and no more of them than `allowed`.
async fn push_all(site: &Site, lanes: &[Vec<String>], allowed: &AtomicUsize, sent: &AtomicUsize) {
    let push_lane = async |lane: &Vec<String>| {
        for event in lane {
            while sent.load(Ordering::Relaxed) >= allowed.load(Ordering::Relaxed)
                || site.push_signed(event, SECRET_IN, 0).await != 204
            {
                sleep(Duration::from_millis(50)).await;
            }
            sent.fetch_add(1, Ordering::Relaxed);
        }
    };
    futures::future::join_all(lanes.iter().map(push_lane)).await;
}

fn ids(site: &Site) -> BTreeSet<String> {
    site.receiver
        .alerts()
        .iter()
        .map(|alert| alert["id"].to_string())
        .collect()
}

/// Requires that each repeat follows an attempt that a kill may have cut short. Returns how many.
fn count_explained_repeats(site: &Site, kills: &[Instant]) -> usize {
    let attempts = site.receiver.inbox().attempts.clone();
    let mut last_sent = HashMap::new();
    let mut repeats = 0;
    for (at, id) in attempts {
        let Some(before) = last_sent.insert(id.clone(), at) else {
            continue;
        };
        let is_near = |kill: &Instant| before.max(*kill) - before.min(*kill) < IN_FLIGHT;
        assert!(kills.iter().any(is_near), "{id} was repeated with no kill");
        repeats += 1;
    }
    repeats
}

#[tokio::test(flavor = "multi_thread")]
async fn no_alert_is_lost_and_none_is_new() {
    let count = std::env::var("FAULT_EVENTS").map_or(2_000, |count| count.parse().unwrap());
    let mut rng = StdRng::seed_from_u64(1);
    let lanes = recording(&mut rng, count);
    let rules = [DEAL, GONE].concat();
    let calm = Site::new(&rules).await;
    let process = calm.run().await;
    push_all(&calm, &lanes, &usize::MAX.into(), &0.into()).await;
    eventually("the calm run to finish", async || {
        let before = calm.receiver.inbox().attempts.len();
        sleep(Duration::from_secs(2)).await;
        before == calm.receiver.inbox().attempts.len()
    })
    .await;
    process.terminate().await.succeeded();
    let expected = ids(&calm);
    assert!(expected.len() > count / 5);

    let cluster = Cluster::around(Site::new(&rules).await).await;
    let mut replicas = cluster
        .start(["ingest", "rules", "rules", "notifier", "notifier"])
        .await
        .map(Some);
    let Cluster {
        site,
        mut postgres,
        mut broker,
    } = cluster;
    site.receiver.allow_repeats();
    let spawn = |role| {
        let hook_port = if role == "ingest" {
            site.hook_port
        } else {
            free_port()
        };
        Replica::spawn(&site, role, hook_port)
    };
    let mut faults: Vec<_> = (0..5)
        .map(Fault::Kill)
        .chain([
            Fault::Broker,
            Fault::Postgres,
            Fault::Rebalance,
            Fault::Rewind,
        ])
        .collect();
    faults = faults.repeat(1 + count / 10_000);
    faults.shuffle(&mut rng);
    let allowed = AtomicUsize::new(0);
    let sent = AtomicUsize::new(0);
    let mut kills = Vec::new();
    let disturb = async {
        let share = count / (faults.len() + 1);
        for (number, fault) in (1..).zip(&faults) {
            // Each fault strikes in the middle of a share of the events.
            allowed.store(number * share + share / 2, Ordering::Relaxed);
            eventually("events to flow", async || {
                sent.load(Ordering::Relaxed) >= number * share
            })
            .await;
            eprintln!("after {} events: {fault:?}", sent.load(Ordering::Relaxed));
            match *fault {
                Fault::Kill(index) => {
                    let role = replicas[index].take().unwrap().role;
                    if role == "notifier" {
                        kills.push(Instant::now());
                    }
                    replicas[index] = Some(spawn(role));
                }
                Fault::Broker => broker.restart().await,
                Fault::Postgres => {
                    postgres.kill();
                    kills.push(Instant::now());
                    postgres.restart().await;
                }
                Fault::Rebalance => {
                    let third = spawn("rules");
                    eventually("a third worker to get partitions", async || {
                        site.metric_at(third.port, "partitions").await > Some(0.0)
                    })
                    .await;
                    third.process.terminate().await.succeeded();
                }
                Fault::Rewind => {
                    let rewind = sqlx::query(
                        "UPDATE partitions SET next_offset = next_offset / 2, epoch = epoch + 1",
                    );
                    rewind.execute(&mut postgres.connect().await).await.unwrap();
                }
            }
            // A process that starts while the broker or the store is away exits, and its supervisor
            // starts it again.
            sleep(Duration::from_secs(2)).await;
            for replica in replicas.iter_mut().flatten() {
                if !replica.process.is_running() {
                    *replica = spawn(replica.role);
                }
            }
        }
        allowed.store(usize::MAX, Ordering::Relaxed);
    };
    tokio::join!(push_all(&site, &lanes, &allowed, &sent), disturb);

    let mut arrived = 0;
    while arrived < expected.len() {
        eventually(
            &format!("more than {arrived} of {} alerts", expected.len()),
            async || ids(&site).len() > arrived,
        )
        .await;
        arrived = ids(&site).len();
    }
    sleep(Duration::from_secs(3)).await;
    assert_eq!(ids(&site), expected);
    let repeats = count_explained_repeats(&site, &kills);
    eprintln!(
        "{count} events, {} faults, {} alerts, {repeats} repeated",
        faults.len(),
        expected.len()
    );
}
