//! With default settings, money needs a token, the files are private, and no error quotes a secret.

use std::{fs::Permissions, os::unix::fs::PermissionsExt};

use market::TradeState::{Confirmed, Proposed};
use serde_json::{Value, json};

use crate::harness::{DEAL, Site, listing_event, trading::BUY};

fn mode(site: &Site, name: &str) -> u32 {
    site.path(name).metadata().unwrap().permissions().mode() & 0o777
}

async fn post(site: &Site, path: &str, body: &Value, token: Option<&str>) -> u16 {
    let mut request = site
        .http
        .post(format!("http://127.0.0.1:{}/api/{path}", site.api_port))
        .json(body);
    if let Some(token) = token {
        request = request.bearer_auth(token);
    }
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test(flavor = "multi_thread")]
async fn real_money_needs_the_token_that_is_made_on_the_first_start() {
    let site = Site::trading(BUY, "approve").await;
    let mint = site.list("Mew", 70);
    let [_signer, process] = site.run_trading().await;
    let approval = json!({"id": site.trade(mint, Proposed).await.id, "approve": true});
    let order = json!({"operation": "buy", "mint": mint.to_string(), "price_usdc": "70"});
    assert_eq!(site.get("/api/trades").await.unwrap().0, 200);
    for token in [None, Some("0123456789abcdef0123456789abcdef")] {
        for (path, body) in [
            ("trades/decide", &approval),
            ("trades", &order),
            ("resume", &json!({})),
        ] {
            assert_eq!(post(&site, path, body, token).await, 403, "{path}");
        }
    }

    let link = site.command(&["board"]).await.succeeded().stdout;
    let before_token = format!("http://127.0.0.1:{}/#token=", site.api_port);
    let token = link.trim().strip_prefix(&before_token).unwrap();
    assert_eq!(mode(&site, "slabscout.token"), 0o600);
    let log = process.terminate().await.stderr;
    assert!(log.contains("slabscout.token"));
    assert!(!log.contains(token));

    let _process = site.run().await;
    assert_eq!(
        post(&site, "trades/decide", &approval, Some(token)).await,
        200
    );
    site.trade(mint, Confirmed).await;
    // Stopping needs no token.
    assert_eq!(
        post(&site, "halt", &json!({"reason": "a test"}), None).await,
        200
    );
    assert_eq!(post(&site, "resume", &json!({}), Some(token)).await, 200);
}

#[tokio::test]
async fn a_made_token_does_not_open_the_board_to_the_network_or_outlive_an_exposure() {
    let mut site = Site::trading(BUY, "auto").await;
    site.command(&["board"]).await.succeeded();
    std::fs::set_permissions(site.path("slabscout.token"), Permissions::from_mode(0o644)).unwrap();
    site.command(&["run"])
        .await
        .failed_with(&["other users can read the token"]);
    // An address that is set aside for documentation. It is refused before anything is bound.
    site.configure("listen = '192.0.2.1:8787'");
    site.command(&["run"])
        .await
        .failed_with(&["set `view_token` or `operate_token`"]);
}

#[tokio::test]
async fn the_database_and_its_backups_are_the_owners_alone() {
    let site = Site::new(DEAL).await;
    let process = site
        .await_ready(site.spawn_after("umask 022", &["run"]))
        .await;
    site.push(&listing_event("Mew", "70")).await;
    site.spawn_after("umask 022", &["backup", "copy.db"])
        .finish()
        .await
        .succeeded();
    let files = ["slabscout.db", "slabscout.db-wal", "slabscout.db-shm"];
    assert_eq!(files.map(|name| mode(&site, name)), [0o600; 3]);
    assert_eq!(mode(&site, "copy.db"), 0o600);

    drop(process);
    for name in files {
        std::fs::set_permissions(site.path(name), Permissions::from_mode(0o644)).unwrap();
    }
    let _process = site.run().await;
    assert_eq!(files.map(|name| mode(&site, name)), [0o600; 3]);
}

#[tokio::test]
async fn an_emptied_database_is_no_fresh_start() {
    let site = Site::new(DEAL).await;
    site.write("slabscout.db", "");
    site.run().await.terminate().await.succeeded();

    site.write("slabscout.db", "");
    for command in [&["run"][..], &["trades"], &["backup", "copy.db"]] {
        site.command(command)
            .await
            .failed_with(&["is empty", "Restore it from a backup"]);
    }
    assert_eq!(site.path("slabscout.db").metadata().unwrap().len(), 0);
    site.write("slabscout.db", "\n");
    site.command(&["trades"]).await.failed_with(&["is empty"]);
    std::fs::remove_file(site.path("slabscout.db")).unwrap();
    site.run().await;
}

#[tokio::test]
async fn a_secret_in_the_wrong_place_or_form_is_not_quoted() {
    const SECRET: &str = "73519460287351946";
    let site = Site::new(DEAL).await;
    for mistake in [
        format!("api.operate_token = {SECRET}"),
        format!("grailswap.api_key = gsk_{SECRET}"),
        format!("grailswap.api_key = ['gsk_{SECRET}']"),
        format!("grailswap.webhook_secrets = 'whsec_{SECRET}'"),
        format!("grailswap.webhook_secrets = ['{SECRET}!']"),
        format!("grailswap.webhook_listen = 'https://host/{SECRET}'"),
        format!("solana.rpc_url = 'rpc.example/{SECRET}'"),
        format!("solana.fallbacks = ['https://rpc.example/{SECRET}']"),
        format!("database = 'postgres://scout:12/{SECRET}@127.0.0.1/db'"),
        format!("database = 'postgres://scout:#{SECRET}@127.0.0.1/db'"),
        format!("wallets = ['gsk_{SECRET}']"),
        format!("trading.mode = 'gsk_{SECRET}'"),
        format!("channel = [{{ id = 'a', kind = 'https://hooks.example/{SECRET}' }}]"),
        format!(
            "channel = [{{ id = 'a', kind = 'telegram', chat_id = '123:{SECRET}', token = 'x' }}]"
        ),
        format!("channel = [{{ id = 'a', kind = 'telegram', chat_id = 1, token = {SECRET} }}]"),
    ] {
        site.write("slabscout.toml", &mistake);
        let failure = site
            .command(&["check"])
            .await
            .failed_with(&["slabscout.toml"]);
        assert!(!failure.stderr.contains(SECRET), "{}", failure.stderr);
    }
}
