use std::time::Duration;

use market::{
    Priority,
    time::{self, Timestamp},
};
use store::{Batch, DeliveryKey, DeliveryState, Outcome, Store};

use crate::fixture::{CHANNEL, TestDatabase, alert, at_second, due_ids};

fn key(alert_id: &str) -> DeliveryKey {
    DeliveryKey {
        alert_id: alert_id.into(),
        channel: CHANNEL.into(),
    }
}

fn in_an_hour() -> Timestamp {
    at_second(Timestamp::now().as_second() + 3_600)
}

async fn settle(store: &Store, alert_id: &str, outcome: Outcome) {
    let outcomes = [(alert_id.to_owned(), outcome)];
    store.settle_deliveries(CHANNEL, &outcomes).await.unwrap();
}

/// Sorted.
async fn ids_in(store: &Store, state: DeliveryState) -> Vec<String> {
    let deliveries = store.ended_deliveries(state, 100).await.unwrap();
    let mut ids: Vec<_> = deliveries
        .into_iter()
        .map(|delivery| delivery.alert.id)
        .collect();
    ids.sort();
    ids
}

#[tokio::test]
async fn each_outcome_leads_to_its_state() {
    let database = TestDatabase::create();
    let store = database.open().await;
    let outcomes = [
        ("delivered", Outcome::Delivered),
        ("posted", Outcome::Posted("receipt".into())),
        ("digested", Outcome::Digested),
        (
            "dropped",
            Outcome::Dropped {
                cause: "silenced".into(),
            },
        ),
        (
            "failed",
            Outcome::Failed {
                cause: "refused".into(),
            },
        ),
        (
            "retried",
            Outcome::Retry {
                at: in_an_hour(),
                cause: "busy".into(),
            },
        ),
        ("untried", Outcome::Untried),
    ];
    for (id, outcome) in outcomes {
        store.raise(&[alert(id)]).await.unwrap();
        settle(&store, id, outcome).await;
    }

    assert_eq!(
        ids_in(&store, DeliveryState::Delivered).await,
        ["delivered", "posted"]
    );
    assert_eq!(ids_in(&store, DeliveryState::Digested).await, ["digested"]);
    assert_eq!(ids_in(&store, DeliveryState::Dropped).await, ["dropped"]);
    assert_eq!(ids_in(&store, DeliveryState::Failed).await, ["failed"]);
    assert_eq!(
        ids_in(&store, DeliveryState::Pending).await,
        ["retried", "untried"]
    );
    assert_eq!(due_ids(&store, Timestamp::now()).await, ["untried"]);
}

#[tokio::test]
async fn a_retry_is_due_at_its_time_with_the_same_bytes() {
    let database = TestDatabase::create();
    let store = database.open().await;
    store.raise(&[alert("a")]).await.unwrap();
    let now = Timestamp::now();
    let first = store
        .due_deliveries(CHANNEL, now, 1)
        .await
        .unwrap()
        .remove(0);
    let at = in_an_hour();
    settle(
        &store,
        "a",
        Outcome::Retry {
            at,
            cause: "busy".into(),
        },
    )
    .await;
    assert_eq!(
        store.next_delivery_due(CHANNEL, now).await.unwrap(),
        Some(at)
    );

    let second = store
        .due_deliveries(CHANNEL, at, 1)
        .await
        .unwrap()
        .remove(0);
    assert_eq!(first.attempts, 0);
    assert_eq!(second.attempts, 1);
    assert_eq!(second.body, first.body);
}

#[tokio::test]
async fn a_delivered_alert_is_not_queued_again_and_still_waits_for_its_other_channel() {
    let database = TestDatabase::create();
    let store = database.open().await;
    let mut routed = alert("a");
    routed.channels.push("other".into());
    let alerts = [routed];
    store.raise(&alerts).await.unwrap();
    settle(&store, "a", Outcome::Delivered).await;
    store.raise(&alerts).await.unwrap();

    let pending = store.count_pending().await.unwrap();
    assert_eq!(pending.get(CHANNEL), None);
    assert_eq!(pending.get("other"), Some(&1));
}

#[tokio::test]
async fn new_deals_go_by_priority_and_before_any_standing_match() {
    let database = TestDatabase::create();
    let store = database.open().await;
    for (id, priority, standing) in [
        ("standing", Priority::High, true),
        ("low", Priority::Low, false),
        ("older", Priority::Normal, false),
        ("newer", Priority::Normal, false),
        ("high", Priority::High, false),
    ] {
        let mut routed = alert(id);
        routed.alert.data.priority = priority;
        routed.alert.data.standing = standing;
        store.raise(&[routed]).await.unwrap();
    }
    let order = due_ids(&store, Timestamp::now()).await;
    assert_eq!(order, ["high", "older", "newer", "low", "standing"]);
}

#[tokio::test]
async fn no_worker_takes_a_first_attempt_until_it_is_given_up() {
    let database = TestDatabase::create();
    let store = database.open().await;
    let mut batch = Batch::default();
    batch.alerts.extend(["prompt", "late", "never"].map(alert));
    batch
        .first_attempts
        .insert(key("prompt"), Some(Outcome::Delivered));
    batch.first_attempts.insert(key("late"), None);
    batch.first_attempts.insert(key("never"), None);
    store.commit(&batch).await.unwrap();
    assert_eq!(
        ids_in(&store, DeliveryState::Sending).await,
        ["late", "never"]
    );
    assert!(due_ids(&store, in_an_hour()).await.is_empty());

    let mut next_batch = Batch::default();
    next_batch
        .late_outcomes
        .push((key("late"), Outcome::Delivered));
    store.commit(&next_batch).await.unwrap();
    store.requeue_unanswered(&[]).await.unwrap();
    assert_eq!(
        ids_in(&store, DeliveryState::Delivered).await,
        ["late", "prompt"]
    );
    assert_eq!(due_ids(&store, Timestamp::now()).await, ["never"]);
}

#[tokio::test]
async fn only_a_delivery_that_is_pending_and_overdue_is_failed() {
    let database = TestDatabase::create();
    let store = database.open().await;
    store
        .raise(&["overdue", "sent", "later"].map(alert))
        .await
        .unwrap();
    settle(&store, "sent", Outcome::Delivered).await;
    settle(
        &store,
        "later",
        Outcome::Retry {
            at: in_an_hour(),
            cause: "busy".into(),
        },
    )
    .await;

    let cut_off = time::after(Timestamp::now(), Duration::from_secs(60));
    assert_eq!(
        store
            .fail_overdue(CHANNEL, cut_off, "too old")
            .await
            .unwrap(),
        2
    );
    let failed = store
        .ended_deliveries(DeliveryState::Failed, 10)
        .await
        .unwrap();
    // A retry does not make an alert younger.
    let mut ids: Vec<_> = failed.iter().map(|ended| ended.alert.id.as_str()).collect();
    ids.sort_unstable();
    assert_eq!(ids, ["later", "overdue"]);
    assert_eq!(failed[0].cause.as_deref(), Some("too old"));
}

#[tokio::test]
async fn a_message_is_editable_until_its_receipt_is_forgotten() {
    let database = TestDatabase::create();
    let store = database.open().await;
    store.raise(&["posted", "plain"].map(alert)).await.unwrap();
    settle(&store, "posted", Outcome::Posted("receipt".into())).await;
    settle(&store, "plain", Outcome::Delivered).await;

    let editable = store
        .editable(CHANNEL, Timestamp::UNIX_EPOCH)
        .await
        .unwrap();
    assert_eq!(editable.len(), 1);
    let (receipt, posted) = &editable[0];
    assert_eq!(posted.id, "posted");

    store.forget_receipt(CHANNEL, receipt).await.unwrap();
    let editable = store
        .editable(CHANNEL, Timestamp::UNIX_EPOCH)
        .await
        .unwrap();
    assert!(editable.is_empty());
}
