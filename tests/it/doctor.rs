use sandbox::address;

use crate::harness::Site;

#[tokio::test]
async fn it_tests_each_service_and_names_what_differs() {
    let mut site = Site::new("[[rule]]\nid = 'swap'\non = 'trade_match'\nvalue_usdc = 50").await;
    site.follow_chain();
    let (mint, _) = (site.list("Mew", 90), site.mint("Unlisted"));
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
    site.command(&["doctor"]).await.succeeded().printed(&healthy);
    assert!(!site.path("slabscout.db").exists());

    site.poll_grailswap();
    site.world().bid(mint, address("odd"), 1, Some(-5));
    site.world().delist_by_admin(mint);
    site.world().faults.grailswap_status = Some(403);
    let drifted =
        ["warn  offer expiries: 1 of 2", "warn  instructions", "FAIL  GrailSwap feed", "switched its agent API off"];
    site.command(&["doctor"]).await.failed_with(&["2 checks failed"]).printed(&drifted);
}
