//! What each store and each bus must do alike.

use std::{sync::Arc, time::Duration};

use bus::{Bus, BusMessage, EmbeddedLog, Kafka, PARTITIONS, Record};
use futures::future::try_join_all;
use market::{
    Address, Card, CardState, Change, Context, Envelope, Event, Holding, Observation, Sale, Source,
    Usdc,
    time::{self, Timestamp},
};
use store::{
    Batch, Database, DeliveryKey, Halt, Leases, Muted, Outcome, Parked, ParkedBy, Progress, Store,
    StoreError, WrittenRule,
};
use tokio::{
    runtime::Handle,
    time::{Instant, timeout},
};

use crate::harness::{Broker, Postgres, blank_alert};

const MINT: Address = Address([1; 32]);
const WEEK: Duration = Duration::from_hours(7 * 24);

async fn on_both_stores(contract: impl AsyncFn(Store)) {
    let folder = tempfile::tempdir().unwrap();
    let postgres = Postgres::start().await;
    for database in [
        Database::Sqlite(folder.path().join("test.db")),
        postgres.url.parse().unwrap(),
    ] {
        eprintln!("on {database}");
        contract(Store::open(&database).await.unwrap()).await;
    }
}

async fn embedded_log(store: Store) -> Arc<dyn Bus> {
    let log = EmbeddedLog::open(store, &Handle::current()).await.unwrap();
    Arc::new(log)
}

/// Postgres refuses a NUL in text.
fn card_with_a_nul() -> CardState {
    let card = Card {
        name: Some("Nul\0 é".into()),
        ..Card::default()
    };
    let holding = Holding {
        held: true,
        wallet: None,
        as_of: Timestamp::UNIX_EPOCH,
    };
    CardState {
        card,
        holding: Some(holding),
        ..CardState::default()
    }
}

/// One row of each kind, and one alert twice.
fn full_batch(partition: u32) -> Batch {
    let sale = Sale {
        seller: None,
        buyer: None,
        price: Usdc::from_micro(5),
        signature: "s\0".into(),
        by_bid: true,
        position: 0,
    };
    let mut batch = Batch::default();
    batch.put_card(partition, MINT, Some(&card_with_a_nul()), &[]);
    batch.alerts = vec![blank_alert("a"), blank_alert("a")];
    batch.sales.push((MINT, Timestamp::UNIX_EPOCH, sale));
    batch
        .parked
        .push(Parked::new(ParkedBy::Log, b"\0\xff", &"no JSON"));
    batch
}

fn moved_to(next_offset: i64, progress: Progress) -> Progress {
    Progress {
        next_offset,
        ..progress
    }
}

#[tokio::test]
async fn a_batch_is_whole_or_nothing_and_a_lost_partition_commits_nothing() {
    on_both_stores(async |store| {
        let old_owner = store.claim("log", 3).await.unwrap().progress;
        let new_owner = store.claim("log", 3).await.unwrap().progress;
        let mut batch = full_batch(3);
        batch.progress = vec![(moved_to(9, old_owner), None)];
        let refused = store.commit(&batch).await;
        assert!(matches!(refused, Err(StoreError::Fenced(3))));
        assert_eq!(store.card_state(MINT).await.unwrap(), None);
        assert!(store.count_pending().await.unwrap().is_empty());

        batch.progress = vec![(moved_to(9, new_owner), Some(Context::default()))];
        store.commit(&batch).await.unwrap();
        store.commit(&batch).await.unwrap();
        let owned = store.claim("log", 3).await.unwrap();
        assert_eq!(owned.progress.next_offset, 9);
        assert_eq!(owned.book, [(MINT, card_with_a_nul())]);
        assert_eq!(store.count_pending().await.unwrap()["team"], 1);
        assert_eq!(store.sales_of(MINT).await.unwrap().len(), 1);
        assert_eq!(store.count_parked().await.unwrap(), 1);

        let elsewhere = store.claim("another log", 3).await.unwrap();
        assert_eq!(elsewhere.progress.next_offset, 0);
    })
    .await;
}

#[tokio::test]
async fn retention_spares_what_is_unread_or_undelivered() {
    on_both_stores(async |store| {
        let log = embedded_log(store.clone()).await;
        let ticks = [Envelope::new(Event::Tick), Envelope::new(Event::Tick)];
        log.publish(ticks).await.unwrap();
        // Each partition has read the first tick.
        let mut batch = Batch::default();
        for partition in 0..PARTITIONS {
            let progress = store.claim(log.stream(), partition).await.unwrap().progress;
            batch
                .progress
                .push((moved_to(PARTITIONS.into(), progress), None));
        }
        batch.alerts = vec![blank_alert("sent"), blank_alert("waiting")];
        store.commit(&batch).await.unwrap();
        let outcomes = [("sent".to_owned(), Outcome::Delivered)];
        store.settle_deliveries("team", &outcomes).await.unwrap();
        let pruned = store.prune(Timestamp::now(), WEEK, WEEK * 4).await.unwrap();
        assert_eq!(pruned, 0);

        let much_later = time::after(Timestamp::now(), WEEK * 10);
        let pruned = store.prune(much_later, WEEK, WEEK * 4).await.unwrap();
        assert_eq!(pruned, u64::from(PARTITIONS) + 2);
        let unread = store.read_log(0, 100).await.unwrap();
        assert_eq!(unread.len(), PARTITIONS as usize);
        let due = store.due_deliveries("team", much_later, 10).await.unwrap();
        assert_eq!(due[0].alert_id, "waiting");
    })
    .await;
}

#[tokio::test]
async fn a_lease_has_one_holder_and_moves_when_it_is_not_renewed() {
    on_both_stores(async |store| {
        let first = Leases::shared(store.clone(), "first");
        let second = Leases::shared(store, "second");
        let since = first.acquire("work").await.unwrap();
        let contest = timeout(Duration::from_secs(7), second.acquire("work"));
        tokio::select! {
            lost = first.keep("work", since) => panic!("{lost}"),
            taken = contest => assert!(taken.is_err()),
        }

        second.acquire("work").await.unwrap();
        let lost = first.keep("work", Instant::now()).await;
        assert!(matches!(lost, StoreError::LeaseLost(_)));
        second.release("work").await.unwrap();
        first.acquire("work").await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn concurrent_failures_all_count_a_card_has_one_claimant_and_one_run_is_exclusive() {
    on_both_stores(async |store| {
        let failures = (0..20).map(|_| store.count_failed_trade());
        try_join_all(failures).await.unwrap();
        assert_eq!(store.count_failed_trade().await.unwrap(), 21);

        let claims = ["ana", "ben", "cy", "dee"].map(|name| store.claim_deal(MINT, name));
        let answers = try_join_all(claims).await.unwrap();
        for answer in &answers {
            assert_eq!(answer.by, answers[0].by);
        }

        let _first = store.run_exclusively().await.unwrap();
        let second = store.run_exclusively().await;
        assert!(matches!(second, Err(StoreError::InUse(_))));
    })
    .await;
}

#[tokio::test]
async fn a_second_write_replaces_a_rule_and_a_silence_but_not_a_halt() {
    on_both_stores(async |store| {
        for word in ["first", "second"] {
            let rule = WrittenRule {
                id: "deal",
                kind: "listing",
                text: word,
            };
            store.save_file_rules(word, "[]", &[rule]).await.unwrap();
            store.silence(Muted::Card(MINT), WEEK, word).await.unwrap();
            let halt = Halt {
                reason: word.into(),
                at: Timestamp::now(),
            };
            store.begin_halt(&halt, &[]).await.unwrap();
        }
        assert_eq!(store.rule_text("deal").await.unwrap().unwrap(), "second");
        assert_eq!(store.silences().await.unwrap()[0].by, "second");
        assert_eq!(store.halt().await.unwrap().unwrap().reason, "first");
    })
    .await;
}

#[tokio::test]
async fn an_unanswered_first_attempt_waits_until_it_is_requeued() {
    on_both_stores(async |store| {
        let key = DeliveryKey {
            alert_id: "a".into(),
            channel: "team".into(),
        };
        let mut batch = Batch::default();
        batch.alerts.push(blank_alert("a"));
        batch.first_attempts.insert(key, None);
        store.commit(&batch).await.unwrap();
        assert!(store.count_pending().await.unwrap().is_empty());

        store.requeue_unanswered(&[]).await.unwrap();
        assert_eq!(store.count_pending().await.unwrap()["team"], 1);
    })
    .await;
}

/// Reads `count` records in all, and returns those of [`MINT`]'s partition, which starts at `from`.
async fn read(log: &dyn Bus, from: i64, count: usize) -> Vec<Record> {
    let ours = bus::partition_of(MINT);
    let mut subscription = log.subscribe().await.unwrap();
    let mut records = Vec::new();
    while records.len() < count {
        let message = timeout(Duration::from_secs(60), subscription.next()).await;
        match message.unwrap().unwrap() {
            BusMessage::Assigned(partitions) => {
                let mut starts = Vec::new();
                for partition in partitions {
                    let start = if partition == ours { from } else { 0 };
                    starts.push((partition, start));
                }
                subscription.resume(&starts).unwrap();
            }
            BusMessage::Revoked(_) => subscription.resume(&[]).unwrap(),
            BusMessage::Records(more) | BusMessage::Early(more, _) => records.extend(more),
        }
    }
    subscription.leave().await;
    records.retain(|record| record.partition == ours);
    records
}

/// Of [`MINT`]'s partition.
async fn read_history(log: &dyn Bus) -> Vec<Record> {
    let mut history = log.history().await.unwrap();
    let mut records = Vec::new();
    while let Some(batch) = history.recv().await {
        records.extend(batch.unwrap());
    }
    records.retain(|record| record.partition == bus::partition_of(MINT));
    records
}

fn decoded(records: &[Record]) -> Vec<Event> {
    let event_of = |record: &Record| bus::decode(&record.payload).unwrap().event;
    records.iter().map(event_of).collect()
}

fn event_in_slot(slot: u64) -> Event {
    let mut seen = Observation::new(MINT, Source::Chain, Timestamp::UNIX_EPOCH, Change::Facts);
    seen.slot = slot;
    seen.into()
}

#[tokio::test]
async fn each_bus_keeps_a_mints_order_broadcasts_to_all_and_resumes_at_an_offset() {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::Sqlite(folder.path().join("test.db"));
    let store = Store::open(&database).await.unwrap();
    let broker = Broker::start().await;
    let settings = toml::from_str(&format!("brokers = '{}'", broker.address)).unwrap();
    let kafka = Kafka::open(settings, Duration::from_hours(1))
        .await
        .unwrap();
    let logs: [Arc<dyn Bus>; 2] = [embedded_log(store).await, Arc::new(kafka)];

    let mut events: Vec<Event> = (0..100).map(event_in_slot).collect();
    events.insert(50, Event::Tick);
    let ticks = PARTITIONS as usize;
    for log in &logs {
        let envelopes = events.iter().cloned().map(Envelope::new);
        log.publish(envelopes).await.unwrap();
        let all = read(&**log, 0, 100 + ticks).await;
        assert_eq!(decoded(&all), events);
        assert_eq!(decoded(&read_history(&**log).await), events);
        assert!(log.end(bus::partition_of(MINT)).await.unwrap() > all[100].offset);

        // Our last ten, and the tick of each other partition.
        let rest = read(&**log, all[91].offset, 10 + ticks - 1).await;
        assert_eq!(decoded(&rest), events[91..]);
    }
}
