use market::Address;

use crate::fixture::TestDatabase;

const MEW: Address = Address([1; 32]);
const EEVEE: Address = Address([2; 32]);

#[tokio::test]
async fn the_first_to_ask_has_that_card_and_no_other() {
    let database = TestDatabase::create();
    let store = database.open().await;
    assert_eq!(store.claim_deal(MEW, "ana").await.unwrap().by, "ana");

    let store = database.reopen(store).await;
    assert_eq!(store.claim_deal(MEW, "ben").await.unwrap().by, "ana");
    assert_eq!(store.claim_deal(EEVEE, "ben").await.unwrap().by, "ben");
    assert_eq!(store.claims().await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_claim_ends_after_an_hour() {
    let database = TestDatabase::create();
    let store = database.open().await;
    store.claim_deal(MEW, "ana").await.unwrap();
    let age_59_minutes = "UPDATE claims SET claimed_at = claimed_at - 59 * 60 * 1000000";
    database.execute(age_59_minutes).await;
    assert_eq!(store.claim_deal(MEW, "ben").await.unwrap().by, "ana");

    let age_2_minutes = "UPDATE claims SET claimed_at = claimed_at - 2 * 60 * 1000000";
    database.execute(age_2_minutes).await;
    assert!(store.claims().await.unwrap().is_empty());
    assert_eq!(store.claim_deal(MEW, "ben").await.unwrap().by, "ben");
}
