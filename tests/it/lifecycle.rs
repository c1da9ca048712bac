//! Starting, reloading and stopping.

use std::time::Duration;

use crate::harness::{DEAL, Site, free_port, listing_event};

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_delivers_what_was_acknowledged() {
    let site = Site::new(DEAL).await;
    site.receiver.inbox().delay = Duration::from_millis(300);
    let scout = site.run().await;
    assert_eq!(site.get("/healthz").await.unwrap().0, 200);
    for number in 0..100 {
        site.push(&listing_event(&number.to_string(), "70")).await;
    }
    scout.terminate().await.succeeded();
    assert_eq!(site.receiver.alerts().len(), 100);

    site.run().await.terminate().await.succeeded();
    assert_eq!(
        site.receiver.inbox().accepted.len(),
        100,
        "a restart sent an alert again"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reload_keeps_old_rules_over_a_bad_file_and_repeats_nothing() {
    let site = Site::new(DEAL).await;
    let scout = site.run().await;
    site.push(&listing_event("first", "70")).await;
    site.push(&listing_event("fair", "95")).await;

    site.write("rules.toml", format!("{DEAL}max_prize_usdc = 5\n"));
    scout
        .wait_for_log("rules.toml, line 4, `max_prize_usdc`")
        .await;
    site.push(&listing_event("second", "70")).await;
    site.expect(&["deal: first", "deal: second"]).await;

    site.write(
        "rules.toml",
        format!("{DEAL}[[rule]]\nid = 'added'\nmin_price_usdc = 90\n"),
    );
    site.expect(&["deal: first", "deal: second", "added: fair"])
        .await;
    assert_eq!(site.receiver.alert("added: fair")["standing"], true);
    assert_eq!(site.receiver.inbox().accepted.len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_second_process_on_one_database_or_port_is_refused() {
    let mut site = Site::new(DEAL).await;
    let _scout = site.run().await;
    site.command(&["run"])
        .await
        .failed_with(&["another slabscout is running"]);
    site.configure(&format!(
        "database = 'sqlite://other.db'\nlisten = '127.0.0.1:{}'",
        free_port()
    ));
    site.command(&["run"])
        .await
        .failed_with(&["cannot listen", "`webhook_listen`"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_taken_while_running_restores_the_book_and_the_outbox() {
    let mut site = Site::new(DEAL).await;
    let process = site.run().await;
    site.push(&listing_event("Sent", "70")).await;
    site.wait_for_metric(
        "deliveries_total{channel=\"team\",outcome=\"delivered\"}",
        1,
    )
    .await;
    site.receiver.inbox().refusal = Some(503);
    site.push(&listing_event("Waiting", "70")).await;
    site.command(&["backup", "copy.db"]).await.succeeded();
    site.command(&["backup", "copy.db"])
        .await
        .failed_with(&["exists already"]);
    drop(process);

    site.receiver.inbox().refusal = None;
    site.configure("database = 'sqlite://copy.db'");
    let _process = site.run().await;
    site.push(&listing_event("Sent", "70")).await;
    site.expect(&["deal: Sent", "deal: Waiting"]).await;
    assert_eq!(site.receiver.inbox().accepted.len(), 2);
}
