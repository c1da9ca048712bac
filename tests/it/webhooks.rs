//! GrailSwap's pushed events, and the commands that manage them.

use serde_json::json;

use crate::harness::{
    DEAL, GONE, SECRET_IN, SECRET_OUT, Site, eventually, listing_event, removal_event,
};

#[tokio::test(flavor = "multi_thread")]
async fn only_signed_fresh_events_are_taken() {
    let mut site = Site::new(DEAL).await;
    let next_secret = "whsec_dGhlLW5leHQtd2ViaG9vay1rZXktMDAw";
    site.configure(&format!(
        "grailswap.webhook_secrets = ['{SECRET_IN}', '{next_secret}']"
    ));
    let _scout = site.run().await;
    let body = |label| listing_event(label, "70").to_string();

    assert_eq!(site.push_signed(&body("forged"), SECRET_OUT, 0).await, 401);
    assert_eq!(site.push_signed(&body("old"), SECRET_IN, 600).await, 401);
    assert_eq!(
        site.push_signed(&" ".repeat(300 << 10), SECRET_IN, 0).await,
        413
    );
    assert_eq!(
        site.push_signed(&body("rotated"), next_secret, 0).await,
        204
    );
    site.push(&json!({"type": "ping", "data": {}})).await;
    site.push(&json!({"type": "gift.received", "data": {}}))
        .await;
    for price in ["80", "80", "80.00"] {
        site.push(&listing_event("repeated", price)).await;
    }
    site.push(&listing_event("dear", "80.000001")).await;

    site.expect(&["deal: rotated", "deal: repeated"]).await;
    assert_eq!(
        site.metric(r#"discarded_total{reason="bad_signature"}"#)
            .await,
        Some(2.0)
    );
    assert_eq!(
        site.metric(r#"discarded_total{reason="unknown_type"}"#)
            .await,
        Some(1.0)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_malformed_event_is_parked_and_the_rest_go_on() {
    let site = Site::new(DEAL).await;
    let scout = site.run().await;
    site.push(&listing_event("no price", "cheap")).await;
    site.push(&listing_event("sound", "70")).await;
    site.expect(&["deal: sound"]).await;

    let parked = site
        .command(&["parked", "list", "--json"])
        .await
        .succeeded()
        .json_lines();
    assert_eq!(parked.len(), 1);
    let cause = parked[0]["cause"].as_str().unwrap();
    assert!(cause.contains("data.price_usdc"), "{cause}");
    site.command(&["parked", "replay"]).await.succeeded();
    scout.wait_for_log("still cannot be read").await;
    site.command(&["parked", "replay", "nothing"])
        .await
        .failed_with(&["no parked record"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sale_after_a_relist_has_an_id_of_its_own() {
    let site = Site::new(GONE).await;
    let _scout = site.run().await;
    site.push(&listing_event("Mew", "70")).await;
    site.push(&removal_event("Mew", "delisted")).await;
    site.expect(&["gone: Mew"]).await;
    assert_eq!(site.receiver.alert("gone: Mew")["reason"], "delisted");

    // The seller and the price are as before.
    site.push(&listing_event("Mew", "70")).await;
    site.wait_for_listings(1).await;
    site.push(&removal_event("Mew", "sold")).await;
    site.expect(&["gone: Mew", "gone: Mew"]).await;
    assert_eq!(site.receiver.alert("gone: Mew")["reason"], "sold");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_subscription_is_registered_tested_rotated_enabled_and_deleted() {
    let mut site = Site::new(DEAL).await;
    site.command(&["webhook", "list"])
        .await
        .failed_with(&["api_key"]);
    site.configure(&format!(
        "grailswap = {{ api_key = '{}', poll_interval = '1h' }}",
        sandbox::API_KEY
    ));
    let url = format!("http://127.0.0.1:{}/webhooks/grailswap", site.hook_port);
    let secret = site
        .command(&["webhook", "register", &url])
        .await
        .succeeded()
        .stdout;
    site.command(&["webhook", "test"])
        .await
        .failed_with(&["did not arrive"]);

    site.configure(&format!(
        "grailswap.webhook_secrets = ['{}']",
        secret.trim()
    ));
    let _scout = site.run().await;
    eventually("the one poll", async || {
        !site.requests("/events").is_empty()
    })
    .await;
    site.command(&["webhook", "test"])
        .await
        .succeeded()
        .printed(&["204"]);
    site.list("pushed", 70);
    site.expect(&["deal: pushed"]).await;

    site.world().disable_webhooks();
    site.command(&["webhook", "list"])
        .await
        .printed(&["disabled (consecutive_failures)"]);
    site.command(&["webhook", "enable"]).await.succeeded();
    let listed = site
        .command(&["webhook", "list"])
        .await
        .printed(&["active"])
        .stdout;

    let rotated = site.command(&["webhook", "rotate"]).await.succeeded();
    assert_ne!(rotated.stdout, secret);
    site.command(&["webhook", "test"])
        .await
        .failed_with(&["401", "webhook_secrets"]);
    let first_row = listed.lines().nth(1).unwrap();
    let id = first_row.split_whitespace().next().unwrap();
    site.command(&["webhook", "delete", id]).await.succeeded();
    site.command(&["webhook", "test"])
        .await
        .failed_with(&["there is no webhook"]);
}
