//! `trade_match` and `proposal` rules, and the wallet's own feed.

use sandbox::{CardSpec, Pubkey, USD, address};

use crate::harness::{Site, eventually};

fn card(site: &Site, name: &str, dollars: u64) -> Pubkey {
    site.world().mint(CardSpec::insured(name, dollars))
}

#[tokio::test]
async fn a_band_gives_its_closest_listed_and_unlisted_cards_apart() {
    let mut site =
        Site::new("[[rule]]\nid = 'swap'\non = 'trade_match'\nheld = true\nclosest = 2").await;
    let wallet = site.world().wallet;
    site.follow_chain();
    site.configure(&format!("wallets = ['{wallet}']"));
    let mine = card(&site, "Mine", 100);
    site.world().transfer(mine, wallet);
    for (name, dollars) in [("Near", 103), ("Close", 95), ("Far", 115), ("Outside", 121)] {
        let mint = card(&site, name, dollars);
        site.world().list(mint, 500 * USD);
    }
    let edge = card(&site, "Edge", 120);
    card(&site, "Under", 79);
    let _process = site.run().await;
    site.expect(&["swap: Near", "swap: Close", "swap: Edge"])
        .await;
    let listed = site.receiver.alert("swap: Near")["trade_match"].clone();
    let unlisted = site.receiver.alert("swap: Edge")["trade_match"].clone();
    assert_eq!(listed["availability"], "listed");
    assert_eq!(unlisted["availability"], "unlisted");
    assert_eq!(
        unlisted["proposal_arguments"]["requested_mints"][0],
        edge.to_string()
    );

    for (name, dollars) in [("Worse", 110), ("Better", 101)] {
        let mint = card(&site, name, dollars);
        site.world().list(mint, 500 * USD);
    }
    site.expect(&["swap: Near", "swap: Close", "swap: Edge", "swap: Better"])
        .await;
    assert_eq!(site.requests("/api/mcp").len(), 1);
}

#[tokio::test]
async fn a_proposal_is_valued_from_the_recipients_side() {
    let rules = "
        [[rule]]
        id = 'good'
        on = 'proposal'
        min_value_ratio_pct = 110

        [[rule]]
        id = 'any'
        on = 'proposal'
    ";
    let mut site = Site::new(rules).await;
    site.poll_grailswap();
    site.configure("grailswap = { poll_interval = '20s', wallet_interval = '2s' }");
    let mine = card(&site, "Mine", 100);
    let cheap = card(&site, "Cheap", 50);
    let dear = card(&site, "Dear", 100);
    let hidden = site.world().mint(CardSpec {
        insured: None,
        ..CardSpec::insured("Hidden", 0)
    });
    let _process = site.run().await;
    for offered in [cheap, dear, hidden] {
        site.world().propose(&[offered], 10 * USD, &[mine]);
    }
    site.expect(&["good: Dear", "any: Dear", "any: Cheap", "any: Hidden"])
        .await;
    let good = site.receiver.alert("good: Dear")["proposal"].clone();
    assert_eq!(good["get"]["value_usdc"], "110.00");
    assert_eq!(good["give"]["value_usdc"], "100.00");
    let unknown = site.receiver.alert("any: Hidden")["proposal"].clone();
    assert!(unknown["get"]["value_usdc"].is_null());
    assert!(unknown["value_ratio_pct"].is_null());
}

#[tokio::test]
async fn the_wallets_bids_and_sales_come_on_their_own_cursor() {
    let mut site = Site::new("[[rule]]\nid = 'mine'\non = 'bid'\nheld = true").await;
    site.poll_grailswap();
    site.configure("grailswap = { poll_interval = '20s', wallet_interval = '1s' }");
    site.configure("collectorcrypt.enabled = true");
    let mint = card(&site, "Mine", 100);
    let wallet = site.world().wallet;
    site.world().transfer(mint, wallet);
    let _process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 1).await;
    site.bid(mint, "bidder", 80);
    site.expect(&["mine: Mine"]).await;
    site.world().list(mint, 130 * USD);
    site.world().buy(mint, address("buyer"));
    eventually("the sale", async || {
        site.command(&["book", &mint.to_string()])
            .await
            .stdout
            .contains("sold for $130.00")
    })
    .await;
}
