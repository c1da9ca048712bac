use market::time::Timestamp;
use store::{Halt, LimitHolder, Store};

use crate::fixture::{TestDatabase, alert, at_second, due_ids};

/// Raises an alert whose id is the reason.
async fn halt(store: &Store, reason: &str) -> Halt {
    let halt = Halt {
        reason: reason.into(),
        at: at_second(100),
    };
    store.begin_halt(&halt, &[alert(reason)]).await.unwrap()
}

async fn cap_of(store: &Store, holder: LimitHolder) -> Option<u32> {
    let reported = store.trading_limits::<u32>(holder).await.unwrap()?;
    Some(reported.report)
}

#[tokio::test]
async fn the_first_halt_stays_and_alerts_once_until_trading_resumes() {
    let database = TestDatabase::create();
    let store = database.open().await;
    assert!(store.halt().await.unwrap().is_none());
    halt(&store, "first").await;

    let store = database.reopen(store).await;
    let in_force = halt(&store, "second").await;
    assert_eq!(in_force.reason, "first");
    assert_eq!(in_force.at, at_second(100));

    store.resume().await.unwrap();
    assert!(store.halt().await.unwrap().is_none());
    assert_eq!(halt(&store, "third").await.reason, "third");
    assert_eq!(due_ids(&store, Timestamp::now()).await, ["first", "third"]);
}

#[tokio::test]
async fn a_reset_ends_the_run_of_failures_and_leaves_the_halt() {
    let database = TestDatabase::create();
    let store = database.open().await;
    assert_eq!(store.count_failed_trade().await.unwrap(), 1);
    assert!(store.halt().await.unwrap().is_none());
    halt(&store, "too many failures").await;
    assert_eq!(store.count_failed_trade().await.unwrap(), 2);

    store.reset_failed_trades().await.unwrap();
    assert!(store.halt().await.unwrap().is_some());
    assert_eq!(store.count_failed_trade().await.unwrap(), 1);

    store.resume().await.unwrap();
    assert_eq!(store.count_failed_trade().await.unwrap(), 1);
}

#[tokio::test]
async fn a_holder_that_stops_answering_loses_only_its_own_report() {
    let database = TestDatabase::create();
    let store = database.open().await;
    assert_eq!(cap_of(&store, LimitHolder::Signer).await, None);
    for (holder, cap) in [
        (LimitHolder::Signer, 200_u32),
        (LimitHolder::GrailSwap, 500),
    ] {
        store.save_trading_limits(holder, Some(&cap)).await.unwrap();
    }
    assert_eq!(cap_of(&store, LimitHolder::Signer).await, Some(200));

    store
        .save_trading_limits::<u32>(LimitHolder::Signer, None)
        .await
        .unwrap();
    assert_eq!(cap_of(&store, LimitHolder::Signer).await, None);
    assert_eq!(cap_of(&store, LimitHolder::GrailSwap).await, Some(500));
}
