//! `doctor`: its checks of each service and channel, its dry runs, and its report.

use sandbox::{Standard, USD, address};
use serde_json::Value;

use crate::harness::{
    DEAL, SECRET_IN, SECRET_OUT, Site,
    chats::Chats,
    eventually,
    trading::{BUY, MANDATE},
};

#[tokio::test]
async fn it_tests_each_service_and_names_what_differs() {
    let mut site = Site::new("[[rule]]\nid = 'swap'\non = 'trade_match'\nvalue_usdc = 50").await;
    site.follow_chain();
    let mint = site.list("Mew", 90);
    site.mint("Unlisted");
    site.world().bid(mint, address("bidder"), 1, Some(600));
    let healthy = [
        "ok    Solana socket",
        "1 listings and 1 bids",
        "200 basis points",
        "ok    offer expiries",
        "ok    instructions",
        "ok    Collector Crypt",
        "ok    GrailSwap trade matches",
    ];
    site.command(&["doctor"])
        .await
        .succeeded()
        .printed(&healthy);
    assert!(!site.path("slabscout.db").exists());

    site.poll_grailswap();
    site.world().bid(mint, address("odd"), 1, Some(-5));
    site.world().delist_by_admin(mint);
    site.world().faults.grailswap_status = Some(403);
    let drifted = [
        "warn  offer expiries: 1 of 2",
        "warn  instructions",
        "FAIL  GrailSwap feed",
        "switched its agent API off",
    ];
    site.command(&["doctor"])
        .await
        .failed_with(&["2 checks failed"])
        .printed(&drifted);
}

#[tokio::test(flavor = "multi_thread")]
async fn it_replays_recent_trades_and_makes_dry_runs_at_no_cost() {
    let mut site = Site::trading(BUY, "approve").await;
    site.configure("grailswap.poll_interval = '10ms'");
    for standard in [Standard::Core, Standard::Pnft, Standard::PlainNft] {
        let mint = site.card("Sold", standard);
        site.world().list(mint, 70 * USD + 333);
        site.world().buy(mint, address("buyer"));
    }
    site.list("Listed", 70);
    let held = site.mint("Held");
    let wallet = site.world().wallet;
    site.world().transfer(held, wallet);
    site.bid(held, "bidder", 90);
    let _signer = site.spawn_signer();
    eventually("the signer", async || site.path("signer.sock").exists()).await;
    site.command(&["doctor"]).await.printed(&[
        "ok    signer's checks: all 3 recent trades would pass",
        "ok    fees: all 3",
        "ok    dry run of a purchase",
        "ok    dry run of a sale",
        "What works: database, Solana socket",
        "What to do next:",
    ]);

    site.world().faults.sponsored = true;
    let sponsor = site.world().sponsor();
    site.command(&["doctor"]).await.printed(&[
        "FAIL  dry run of a purchase",
        &format!("If {sponsor} is Collector Crypt's"),
    ]);
    site.write("mandate.toml", format!("{MANDATE}sponsors = ['{sponsor}']"));
    site.world().faults.tamper = Some(|all| all[0].program_id = address("a tip jar"));
    site.command(&["doctor"])
        .await
        .printed(&[&format!("it would call {}", address("a tip jar"))]);
    assert_eq!(site.world().attempts(), (0, 0));
    assert_eq!(std::fs::read(site.path("audit.log")).unwrap(), b"");
}

#[tokio::test]
async fn it_checks_each_channel_without_posting() {
    let mut site = Site::new(DEAL).await;
    let chats = Chats::start().await;
    site.add_channels(
        &["discord", "telegram", "slack", "ntfy"].map(|kind| chats.channel(kind, "")),
    );
    let reachable = [
        "?     channel team",
        "ok    channel discord",
        "ok    channel telegram",
        "?     channel slack",
        "?     channel ntfy",
    ];
    site.command(&["doctor"])
        .await
        .succeeded()
        .printed(&reachable)
        .printed(&["slabscout channel test slack"]);
    chats.log().revoked = true;
    let gone = [
        "FAIL  channel discord",
        "FAIL  channel telegram",
        "FAIL  channel slack",
        "FAIL  channel ntfy",
    ];
    site.command(&["doctor"])
        .await
        .failed_with(&["4 checks failed"])
        .printed(&gone);
    assert_eq!(chats.log().taken.len(), 0);
    assert_eq!(site.receiver.inbox().attempts.len(), 0);
}

#[tokio::test]
async fn its_report_holds_what_did_not_fit_and_no_secret() {
    let mut site = Site::on_chain(DEAL).await;
    site.poll_grailswap();
    site.configure(&format!(
        "solana.rpc_url = '{}?api-key=node-token'",
        site.sandbox.node_url()
    ));
    let chats = Chats::start().await;
    chats.log().revoked = true;
    site.add_channels(&["discord", "telegram", "ntfy"].map(|kind| chats.channel(kind, "")));
    site.world().call_unknown_instruction();
    site.world().faults.grailswap_status = Some(401);
    site.command(&["doctor", "--report", "slabscout.toml"])
        .await
        .failed_with(&["is no earlier report"]);
    site.command(&["doctor", "--report", "report.json"])
        .await
        .printed(&["Read report.json"]);

    let text = std::fs::read_to_string(site.path("report.json")).unwrap();
    for secret in [
        sandbox::API_KEY,
        SECRET_IN,
        SECRET_OUT,
        "node-token",
        "url-token",
        "hook-token",
        "bot-token",
        "secret-topic",
    ] {
        assert!(!text.contains(secret), "{secret} in {text}");
    }
    let report: Value = text.parse().unwrap();
    let findings = report["findings"].as_array().unwrap();
    let unknown = findings
        .iter()
        .find(|finding| finding["subject"] == "instructions")
        .unwrap();
    assert_eq!(unknown["evidence"][0]["calls"][0]["data_bytes"], 8);
    assert!(findings.iter().all(|finding| finding["status"] != "ok"));
}
