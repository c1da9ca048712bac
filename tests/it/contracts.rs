//! What each store and each bus must do alike.

use std::{sync::Arc, time::Duration};

use bus::{Bus, BusMessage, EmbeddedLog, Kafka, PARTITIONS};
use market::{
    Address, Alert, AlertData, AlertKind, Card, CardState, Change, Envelope, Event, Holding,
    Observation, Sale, Source, Usdc,
    time::{self, Timestamp},
};
use store::{Batch, Database, Leases, Outcome, Parked, ParkedBy, RoutedAlert, Store, StoreError};
use tokio::time::timeout;

use crate::harness::{Broker, Postgres};

const MINT: Address = Address([1; 32]);

async fn on_both_stores(contract: impl AsyncFn(Store)) {
    let (folder, postgres) = (tempfile::tempdir().unwrap(), Postgres::start().await);
    for database in [
        Database::Sqlite(folder.path().join("test.db")),
        postgres.url.parse().unwrap(),
    ] {
        eprintln!("on {database}");
        contract(Store::open(&database).await.unwrap()).await;
    }
}

fn alert(id: &str) -> RoutedAlert {
    let alert = Alert {
        id: id.into(),
        kind: AlertKind::Listing,
        created_at: Timestamp::now(),
        data: AlertData::default(),
    };
    RoutedAlert {
        alert,
        channels: vec!["team".into()],
    }
}

#[tokio::test]
async fn a_batch_is_whole_or_nothing_and_a_lost_partition_commits_nothing() {
    on_both_stores(async |store| {
        let (old, new) = (
            store.claim("log", 3).await.unwrap().progress,
            store.claim("log", 3).await.unwrap().progress,
        );
        let holding = Some(Holding {
            held: true,
            wallet: None,
            as_of: Timestamp::UNIX_EPOCH,
        });
        let state = CardState {
            card: Card {
                name: Some("Nul\0 é".into()),
                ..Card::default()
            },
            holding,
            ..CardState::default()
        };
        let mut batch = Batch::default();
        batch.put_card(3, MINT, Some(&state));
        batch.alerts = vec![alert("a"), alert("a")];
        batch.sales.push((
            MINT,
            Timestamp::UNIX_EPOCH,
            Sale {
                seller: None,
                buyer: None,
                price: Usdc::from_micro(5),
                signature: "s\0".into(),
                by_bid: true,
                position: 0,
            },
        ));
        batch
            .parked
            .push(Parked::new(ParkedBy::Log, b"\0\xff", &"no JSON"));
        batch.progress = vec![(
            store::Progress {
                next_offset: 9,
                ..old
            },
            None,
        )];
        assert!(matches!(
            store.commit(&batch).await,
            Err(StoreError::Fenced(3))
        ));
        assert_eq!(
            (
                store.card_state(MINT).await.unwrap(),
                store.count_pending().await.unwrap().len()
            ),
            (None, 0)
        );

        batch.progress = vec![(
            store::Progress {
                next_offset: 9,
                ..new
            },
            Some("{}".into()),
        )];
        store.commit(&batch).await.unwrap();
        store.commit(&batch).await.unwrap();
        let claim = store.claim("log", 3).await.unwrap();
        assert_eq!(
            (claim.progress.next_offset, claim.book),
            (9, vec![(MINT, state)])
        );
        assert_eq!(
            store.count_pending().await.unwrap(),
            [("team".to_owned(), 1)].into()
        );
        assert_eq!(
            (
                store.sales_of(MINT).await.unwrap().len(),
                store.count_parked().await.unwrap()
            ),
            (1, 1)
        );
        assert_eq!(
            store
                .claim("another log", 3)
                .await
                .unwrap()
                .progress
                .next_offset,
            0
        );
    })
    .await;
}

#[tokio::test]
async fn retention_spares_what_is_unread_or_undelivered() {
    on_both_stores(async |store| {
        let log: Arc<dyn Bus> = Arc::new(
            EmbeddedLog::open(store.clone(), &tokio::runtime::Handle::current())
                .await
                .unwrap(),
        );
        log.publish([Envelope::new(Event::Tick), Envelope::new(Event::Tick)])
            .await
            .unwrap();
        let mut batch = Batch::default();
        for partition in 0..PARTITIONS {
            let progress = store.claim(log.stream(), partition).await.unwrap().progress;
            batch.progress.push((
                store::Progress {
                    next_offset: PARTITIONS.into(),
                    ..progress
                },
                None,
            ));
        }
        batch.alerts = vec![alert("sent"), alert("waiting")];
        store.commit(&batch).await.unwrap();
        store
            .settle_deliveries("team", &[("sent".into(), Outcome::Delivered)])
            .await
            .unwrap();
        let week = Duration::from_hours(7 * 24);
        assert_eq!(
            store.prune(Timestamp::now(), week, week * 4).await.unwrap(),
            0
        );

        let much_later = time::after(Timestamp::now(), week * 10);
        assert_eq!(
            store.prune(much_later, week, week * 4).await.unwrap(),
            u64::from(PARTITIONS) + 2
        );
        assert_eq!(
            store.read_log(0, 100).await.unwrap().len(),
            PARTITIONS as usize
        );
        assert_eq!(
            store.due_deliveries("team", much_later, 10).await.unwrap()[0].alert_id,
            "waiting"
        );
    })
    .await;
}

#[tokio::test]
async fn a_lease_has_one_holder_and_moves_when_it_is_not_renewed() {
    on_both_stores(async |store| {
        let [first, second] = ["first", "second"].map(|holder| Leases::shared(store.clone(), holder));
        let since = first.acquire("work").await.unwrap();
        tokio::select! {
            lost = first.keep("work", since) => panic!("{lost}"),
            taken = timeout(Duration::from_secs(7), second.acquire("work")) => assert!(taken.is_err()),
        }
        second.acquire("work").await.unwrap();
        assert!(matches!(first.keep("work", tokio::time::Instant::now()).await, StoreError::LeaseLost(_)));
        second.release("work").await.unwrap();
        first.acquire("work").await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn concurrent_updates_of_a_checkpoint_all_count_and_one_run_is_exclusive() {
    on_both_stores(async |store| {
        let add = || store.update_checkpoint("count", |count: &mut u32| *count += 1);
        futures::future::try_join_all((0..20).map(|_| add()))
            .await
            .unwrap();
        assert_eq!(store.checkpoint("count").await.unwrap(), Some(20));
        let _first = store.run_exclusively().await.unwrap();
        assert!(matches!(
            store.run_exclusively().await,
            Err(StoreError::InUse(_))
        ));
    })
    .await;
}

#[tokio::test]
async fn each_bus_keeps_a_mints_order_broadcasts_to_all_and_resumes_at_an_offset() {
    let (folder, broker) = (tempfile::tempdir().unwrap(), Broker::start().await);
    let store = Store::open(&Database::Sqlite(folder.path().join("test.db")))
        .await
        .unwrap();
    let settings = toml::from_str(&format!("brokers = '{}'", broker.address)).unwrap();
    let buses: [Arc<dyn Bus>; 2] = [
        Arc::new(
            EmbeddedLog::open(store, &tokio::runtime::Handle::current())
                .await
                .unwrap(),
        ),
        Arc::new(
            Kafka::open(settings, Duration::from_hours(1))
                .await
                .unwrap(),
        ),
    ];
    let ours = bus::partition_of(MINT);
    let read = async |bus: &Arc<dyn Bus>, from: i64, count: usize| {
        let (mut subscription, mut records) = (bus.subscribe().await.unwrap(), Vec::new());
        while records.len() < count {
            match timeout(Duration::from_secs(60), subscription.next())
                .await
                .unwrap()
                .unwrap()
            {
                BusMessage::Assigned(all) => subscription
                    .resume(
                        &all.iter()
                            .map(|number| (*number, if *number == ours { from } else { 0 }))
                            .collect::<Vec<_>>(),
                    )
                    .unwrap(),
                BusMessage::Revoked(_) => subscription.resume(&[]).unwrap(),
                BusMessage::Records(more) | BusMessage::Early(more, _) => records.extend(more),
            }
        }
        subscription.leave().await;
        records.retain(|record| record.partition == ours);
        records
    };
    for bus in &buses {
        let numbered = |slot| {
            Observation {
                slot,
                ..Observation::new(MINT, Source::Chain, Timestamp::UNIX_EPOCH, Change::Facts)
            }
            .into()
        };
        let events: Vec<Event> = (0..50)
            .map(numbered)
            .chain([Event::Tick])
            .chain((50..100).map(numbered))
            .collect();
        bus.publish(events.iter().cloned().map(Envelope::new))
            .await
            .unwrap();
        let decoded = |records: &[bus::Record]| {
            records
                .iter()
                .map(|record| bus::decode(&record.payload).unwrap().event)
                .collect::<Vec<_>>()
        };
        let all = read(bus, 0, 100 + PARTITIONS as usize).await;
        assert_eq!(decoded(&all), events);
        let (mut history, mut held) = (bus.history().await.unwrap(), Vec::new());
        while let Some(records) = history.recv().await {
            held.extend(
                records
                    .unwrap()
                    .into_iter()
                    .filter(|record| record.partition == ours),
            );
        }
        assert_eq!(decoded(&held), events);
        assert!(bus.end(ours).await.unwrap() > all[100].offset);
        assert_eq!(
            decoded(&read(bus, all[91].offset, 9 + PARTITIONS as usize).await),
            events[91..]
        );
    }
}
