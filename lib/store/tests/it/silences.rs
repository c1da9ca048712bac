use std::time::Duration;

use market::Address;
use store::{Muted, Store, StoreError};

use crate::fixture::TestDatabase;

const HOUR: Duration = Duration::from_hours(1);

async fn targets(store: &Store) -> Vec<Muted> {
    let silences = store.silences().await.unwrap();
    silences.into_iter().map(|silence| silence.target).collect()
}

#[tokio::test]
async fn each_kind_outlasts_a_restart_and_the_first_to_end_comes_first() {
    let database = TestDatabase::create();
    let store = database.open().await;
    let rule = Muted::Rule("deal".into());
    // One address, so that only the kind tells these two apart.
    let card = Muted::Card(Address([1; 32]));
    let seller = Muted::Seller(Address([1; 32]));
    store.silence(rule.clone(), HOUR * 3, "ana").await.unwrap();
    store.silence(card.clone(), HOUR, "ana").await.unwrap();
    store
        .silence(seller.clone(), HOUR * 2, "ana")
        .await
        .unwrap();

    let store = database.reopen(store).await;
    assert_eq!(targets(&store).await, [card, seller, rule]);
}

#[tokio::test]
async fn a_second_silence_of_one_thing_replaces_the_first() {
    let database = TestDatabase::create();
    let store = database.open().await;
    let rule = Muted::Rule("deal".into());
    let first = store.silence(rule.clone(), HOUR * 2, "ana").await.unwrap();
    store.silence(rule, HOUR, "ben").await.unwrap();

    let silences = store.silences().await.unwrap();
    assert_eq!(silences.len(), 1);
    assert_eq!(silences[0].id, first.id);
    assert_eq!(silences[0].by, "ben");
    assert!(silences[0].until < first.until);
}

#[tokio::test]
async fn a_silence_ends_by_its_time_or_by_its_id() {
    let database = TestDatabase::create();
    let store = database.open().await;
    let lasting = Muted::Rule("lasting".into());
    let silence = store.silence(lasting.clone(), HOUR, "ana").await.unwrap();
    let over = Muted::Rule("over".into());
    store.silence(over, Duration::ZERO, "ana").await.unwrap();
    assert_eq!(targets(&store).await, [lasting]);

    assert!(store.end_silence(&silence.id).await.unwrap());
    assert!(!store.end_silence(&silence.id).await.unwrap());
    assert!(targets(&store).await.is_empty());
}

#[tokio::test]
async fn at_the_limit_a_new_silence_is_refused_and_an_old_one_can_be_changed() {
    let database = TestDatabase::create();
    let store = database.open().await;
    let old = Muted::Rule("old".into());
    store.silence(old.clone(), HOUR, "ana").await.unwrap();
    let fill = "WITH RECURSIVE numbers (n) AS (
            SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 999
        )
        INSERT INTO silences (id, kind, target, ends_at, set_by)
        SELECT 'id' || n, 'rule', 'rule' || n, (SELECT ends_at FROM silences), 'ana' FROM numbers";
    database.execute(fill).await;

    let refused = store.silence(Muted::Rule("new".into()), HOUR, "ana").await;
    assert!(matches!(
        refused,
        Err(StoreError::TooMany("silences", 1_000))
    ));
    store.silence(old, HOUR * 2, "ana").await.unwrap();
    assert_eq!(targets(&store).await.len(), 1_000);
}
