//! Trades in the shapes that Collector Crypt really builds, for each kind of card.

use base64::{Engine, prelude::BASE64_STANDARD};
use market::TradeState::{Confirmed, Expired, Skipped, Unknown};
use sandbox::{
    CardSpec, Pubkey,
    Standard::{Compressed, Core, PlainNft, Pnft},
    USD, address,
};

use crate::{
    harness::{
        DEAL, Site, eventually, listing_event,
        trading::{BUY, FUNDS, MANDATE},
    },
    trading::assert_reason,
};

const SELL: &str = "[[rule]]\nid = 'sell'\non = 'bid'\nheld = true\naction = 'accept_bid'\n";

async fn signed_bytes(site: &Site, mint: Pubkey) -> usize {
    let id = site.trade(mint, Confirmed).await.id;
    let record = site.store().await.find_trades(&id).await.unwrap().remove(0);
    BASE64_STANDARD
        .decode(record.attempt.transaction.unwrap())
        .unwrap()
        .len()
}

async fn is_halted(site: &Site) -> bool {
    site.command(&["trades"])
        .await
        .succeeded()
        .stdout
        .contains("HALTED")
}

#[tokio::test(flavor = "multi_thread")]
async fn purchases_of_the_real_size_pass_whoever_pays() {
    let site = Site::trading(BUY, "auto").await;
    let _processes = site.run_trading().await;
    let wallet = site.world().wallet;
    for lamports in [1_000_000_000, 10_000_000, 0] {
        site.world().set_lamports(wallet, lamports);
        // The sizes of purchases seen on mainnet.
        for (standard, size) in [(Core, 859), (Pnft, 1_131)] {
            let mint = site.card("Card", standard);
            site.world().list(mint, 70 * USD);
            assert_eq!(signed_bytes(&site, mint).await, size);
            assert!(site.owns(mint));
        }
        let is_sponsored = lamports < 1_000_000_000;
        assert_eq!(site.world().lamports_of(wallet) == lamports, is_sponsored);
    }
    assert_eq!(site.usdc(), FUNDS - 6 * 70 * USD);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_is_bought_from_any_account_and_sold_again_while_listed() {
    let site = Site::trading(&[BUY, SELL].concat(), "auto").await;
    let _processes = site.run_trading().await;
    for (standard, bidder) in [(PlainNft, "a"), (Pnft, "b")] {
        let mint = site.card("Card", standard);
        site.world().keep_in_another_account(mint);
        site.world().list(mint, 70 * USD);
        site.trade(mint, Confirmed).await;
        site.world().keep_in_another_account(mint);
        site.world().list(mint, 500 * USD);
        site.bid(mint, bidder, 90);
        eventually("the sale", async || {
            site.world().owns(address(bidder), mint)
        })
        .await;
    }
    assert_eq!(site.world().attempts(), (6, 6));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_card_that_cannot_be_traded_is_skipped_before_a_build() {
    let site = Site::trading(BUY, "auto").await;
    let _processes = site.run_trading().await;
    let card = |standard| CardSpec::insured("Card", 100).of(standard);
    let guests = address("a guest collection");
    let guest_card = |standard| CardSpec {
        collection: Some(guests),
        ..card(standard)
    };
    let unverified = CardSpec {
        is_verified: false,
        ..card(PlainNft)
    };
    // The chain's book leaves some of these out, so they come as GrailSwap's events.
    let list = async |spec: CardSpec| {
        let mint = site.world().mint(spec);
        site.world().list(mint, 70 * USD);
        let mut event = listing_event("Card", "70");
        event["data"]["mint"] = mint.to_string().into();
        event["data"]["seller"] = serde_json::Value::Null;
        site.push(&event).await;
        mint
    };
    for (spec, why) in [
        (card(Compressed), "cannot be traded here"),
        (unverified, "no verified collection"),
        (guest_card(PlainNft), "`collections`"),
        (guest_card(Core), "`collections`"),
    ] {
        let mint = list(spec).await;
        assert_reason(&site, mint, Skipped, why).await;
    }
    assert_eq!(site.world().attempts(), (0, 0));

    site.write(
        "mandate.toml",
        format!("{MANDATE}collections = ['{guests}']"),
    );
    let allowed = list(guest_card(PlainNft)).await;
    site.trade(allowed, Confirmed).await;
    let left_out = list(card(Core)).await;
    assert_reason(&site, left_out, Skipped, "`collections`").await;
    assert!(!is_halted(&site).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_committed_card_and_a_paused_market_are_no_failures() {
    let site = Site::trading(BUY, "auto").await;
    let _processes = site.run_trading().await;
    site.world().faults.build_error = Some("asset_committed");
    for _ in 0..3 {
        let mint = site.list("Card", 70);
        assert_reason(&site, mint, Skipped, "asset_committed").await;
    }
    site.world().faults.build_error = None;
    site.world().set_paused(true);
    let mint = site.list("Card", 70);
    assert_reason(&site, mint, Skipped, "paused its market").await;
    assert!(!is_halted(&site).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_payment_stays_open_until_the_block_height_has_passed_it() {
    let site = Site::trading(BUY, "auto").await;
    let mint = site.mint("Mew");
    let _processes = site.run_trading().await;
    site.world().faults.relay_fails = true;
    site.world().faults.node_denies_blockhashes = true;
    site.world().list(mint, 70 * USD);
    eventually("resubmissions", async || {
        site.requests("/submit").len() >= 4
    })
    .await;
    site.trade(mint, Unknown).await;
    site.world().expire_blockhashes();
    site.trade(mint, Expired).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cached_value_is_as_old_as_its_reply_and_sells_nothing() {
    let mut site = Site::trading(&[DEAL, SELL].concat(), "auto").await;
    let listed = site.mint("Listed");
    let held = site.mint("Held");
    let wallet = site.world().wallet;
    site.world().transfer(held, wallet);
    site.world().faults.collectorcrypt_status = Some(503);
    site.world().faults.card_age = 3_000;
    site.configure(&format!("trading.sellable = ['{held}']"));
    site.write("mandate.toml", format!("{MANDATE}sellable.{held} = 80"));
    let _processes = site.run_trading().await;

    site.world().list(listed, 70 * USD);
    site.expect(&["deal: Listed"]).await;
    let alert = site.receiver.alert("deal: Listed");
    let stamp = alert["insured_value_checked_at"].as_str().unwrap();
    let checked_at: jiff::Timestamp = stamp.parse().unwrap();
    let age = jiff::Timestamp::now().duration_since(checked_at).as_secs();
    assert!((3_000..3_100).contains(&age), "it is {age} s old");

    site.bid(held, "bidder", 90);
    site.wait_for_metric("inventory{item=\"bids\"}", 1).await;
    site.command(&["sell", &held.to_string(), "--min-price", "90"])
        .await
        .failed_with(&["insured value is old"]);
}

#[tokio::test]
async fn a_value_of_unknown_age_is_not_fresh_and_replaces_none_that_is() {
    let site = Site::new(DEAL).await;
    let _process = site.run().await;
    let event = |label: &str, price: &str, value: &str, is_dated: bool| {
        let mut event = listing_event(label, price);
        event["data"]["insured_value_usdc"] = value.into();
        event["data"]["insured_value_as_of"] =
            serde_json::json!(is_dated.then(jiff::Timestamp::now));
        event
    };
    site.push(&event("Dated", "95", "100", true)).await;
    site.push(&event("Dated", "90", "1000", false)).await;
    site.push(&event("Undated", "70", "100", false)).await;
    site.expect(&["deal: Undated"]).await;
    assert!(site.receiver.alert("deal: Undated")["insured_value_checked_at"].is_null());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plain_nft_of_another_collection_in_the_mandate_is_flipped() {
    let site = Site::trading(
        "[[rule]]\nid = 'flip'\non = 'arbitrage'\naction = 'flip'",
        "auto",
    )
    .await;
    let guests = address("a guest collection");
    site.write(
        "mandate.toml",
        format!("{MANDATE}collections = ['{guests}']"),
    );
    let mint = site.world().mint(CardSpec {
        collection: Some(guests),
        ..CardSpec::insured("Card", 100).of(PlainNft)
    });
    let _processes = site.run_trading().await;
    site.world().list(mint, 70 * USD);
    site.bid(mint, "bidder", 100);
    site.trade(mint, Confirmed).await;
    assert!(site.world().owns(address("bidder"), mint));
}
