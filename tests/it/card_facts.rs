//! A slab's certificate, population, autograph and vault, from the source to whoever reads them.

use market::{Address, Card};
use sandbox::{CardSpec, Population, USD};
use serde_json::{Value, json};

use crate::harness::{DEAL, Site, chats::Chats, eventually};

const TITLE: &str = "2023 #025 PIKACHU PSA 10 POKEMON MEW EN-151";
const CERTIFICATE: &str = "00123456";
/// The end of the grader's page for it.
const CERTIFICATE_PATH: &str = "/cert/00123456";

fn slab() -> CardSpec {
    CardSpec {
        set: String::new(),
        parallel: Some("Reverse Holo".into()),
        is_autographed: true,
        certificate: Some(CERTIFICATE.into()),
        population: Some(Population {
            same_grade: 12,
            higher: 0,
            total: 90,
        }),
        vault: Some("PSA Vault".into()),
        ..CardSpec::insured(TITLE, 100)
    }
}

#[track_caller]
fn assert_links_to_the_certificate(holder: &Value) {
    let url = holder["certificate_url"].as_str().unwrap();
    assert!(url.ends_with(CERTIFICATE_PATH), "{url}");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_chat_links_to_the_certificate() {
    let services = ["discord", "telegram", "slack", "ntfy"];
    let mut site = Site::on_chain(DEAL).await;
    let chats = Chats::start().await;
    site.add_channels(&services.map(|service| chats.channel(service, "")));
    let mint = site.world().mint(slab());
    let _process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 1).await;

    site.world().list(mint, 70 * USD);
    for service in services {
        let message = chats.wait_for(service, "", 1).await[0].to_string();
        assert!(message.contains(CERTIFICATE_PATH), "{service}: {message}");
    }
}

#[tokio::test]
async fn a_card_that_is_looked_up_shows_all_its_facts() {
    let site = Site::on_chain(DEAL).await;
    let _process = site.run().await;
    // With the pages down, the facts can only come from a lookup.
    site.world().faults.collectorcrypt_status = Some(503);
    let mint = site.world().mint(slab());
    site.world().list(mint, 70 * USD);

    let summary = format!("deal: {TITLE}");
    site.expect(&[&summary]).await;
    let alert = site.receiver.alert(&summary);
    assert_eq!(alert["certificate"], CERTIFICATE);
    assert_links_to_the_certificate(&alert);

    let (_, body) = site.get(&format!("/api/card?mint={mint}")).await.unwrap();
    let page: Value = serde_json::from_str(&body).unwrap();
    assert_links_to_the_certificate(&page);
    assert_eq!(page["card"]["autographed"], true);
    assert_eq!(page["card"]["vault"], "PSA Vault");
    assert_eq!(
        page["card"]["population"],
        json!({"same_grade": 12, "higher": 0, "total": 90})
    );
    assert_eq!(page["printing"]["set"], "151");
    let variants = page["printing"]["variant"].as_array().unwrap();
    assert!(variants.contains(&json!("Reverse")), "{variants:?}");
}

#[tokio::test]
async fn a_crawl_gives_a_stored_card_its_certificate_and_leaves_its_parallel() {
    let site = Site::on_chain(DEAL).await;
    let mint = Address(site.world().mint(slab()).to_bytes());
    let stored = Card {
        name: Some(TITLE.into()),
        franchise: Some("Pokemon".into()),
        grader: Some("PSA".into()),
        grade: Some("GEM-MT 10".into()),
        parallel: Some("Reverse Holo".into()),
        insured_usdc: "100".parse().ok(),
        checked_at: Some(jiff::Timestamp::now()),
        ..Card::default()
    };
    let store = site.store().await;
    store.save_cards(&[(mint, stored)]).await.unwrap();

    let _process = site.run().await;
    let mut card = Card::default();
    eventually("the certificate", async || {
        card = store.cards(&[mint]).await.unwrap().remove(&mint).unwrap();
        card.certificate.is_some()
    })
    .await;
    assert_eq!(card.certificate.as_deref(), Some(CERTIFICATE));
    assert_eq!(card.parallel.as_deref(), Some("Reverse Holo"));
}
