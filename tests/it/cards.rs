//! Asking for a card in a collector's words: by command, by rule and over the API.

use std::collections::BTreeSet;

use sandbox::{CardSpec, USD, address};
use serde_json::{Value, json};

use crate::harness::{DEAL, Finished, Site, eventually, free_port, listing_event};

const ZARD: &str = "1999 #4 Charizard-Holo PSA 10 Base Set Pokemon";
const ZARD_REWORDED: &str = "1999 Pokemon Game Holo Charizard #4 PSA 10";
const ZARD_FIRST: &str = "1999 #4 Charizard-Holo 1st Edition PSA 10 Base Set Pokemon";
const ZARD_SECOND_SET: &str = "2000 #4 Charizard-Holo PSA 10 Base Set 2 Pokemon";
const MEWTWO: &str = "1999 #10 Mewtwo-Holo PSA 10 Base Set Pokemon";
const UNLISTED_ZARD: &str = "1999 Pokemon Base Set Charizard #4/102 PSA 10";
const VAGUE: &str = "Mystery slab";

/// Each title with its ask, if it is listed.
const PAGE: [(&str, Option<u64>); 7] = [
    (ZARD, Some(90)),
    (ZARD_REWORDED, Some(70)),
    (ZARD_FIRST, Some(80)),
    (ZARD_SECOND_SET, Some(60)),
    (MEWTWO, Some(50)),
    (UNLISTED_ZARD, None),
    (VAGUE, Some(40)),
];

/// A site whose market holds the cards of [`PAGE`], which are also saved as `page.json`.
async fn site(rules: &str) -> Site {
    let mut site = Site::new(rules).await;
    site.configure("collectorcrypt.enabled = true");
    let mut rows = Vec::new();
    for (title, ask) in PAGE {
        let mut row = json!({
            "nftAddress": address(title).to_string(),
            "itemName": title,
            "gradingCompany": "PSA",
            "grade": "GEM-MT 10",
            "insuredValue": "100",
            "owner": {"id": "owner", "wallet": address("owner").to_string()},
        });
        if let Some(dollars) = ask {
            row["listing"] = json!({
                "price": dollars,
                "currency": "USDC",
                "marketplace": "CC",
                "sellerId": "owner",
            });
            site.list(title, dollars);
        }
        rows.push(row);
    }
    site.write("page.json", json!({"filterNFtCard": rows}).to_string());
    site
}

fn card_rule(id: &str, words: &str) -> String {
    format!("[[rule]]\nid = '{id}'\ncard = '{words}'\n")
}

async fn search_page(site: &Site, words: &str) -> Finished {
    site.command(&["search", words, "--from", "page.json", "--json"])
        .await
}

async fn scan_page(site: &Site) -> Finished {
    site.command(&[
        "scan",
        "--rules",
        "rules.toml",
        "--from",
        "page.json",
        "--json",
    ])
    .await
}

fn names(listings: &[Value]) -> Vec<&str> {
    listings
        .iter()
        .map(|listing| listing["name"].as_str().unwrap())
        .collect()
}

async fn get(site: &Site, path: &str) -> Value {
    let (_, body) = site.get(path).await.unwrap();
    serde_json::from_str(&body).unwrap()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in: {text}");
}

#[tokio::test(flavor = "multi_thread")]
async fn identify_reads_every_row_in_order() {
    let site = site(DEAL).await;
    let identified = site.command(&["identify", "page.json", "--json"]).await;
    let lines = identified.succeeded().json_lines();
    assert_eq!(lines.len(), PAGE.len());
    for (line, (title, _)) in lines.iter().zip(PAGE) {
        assert_eq!(line["mint"], address(title).to_string());
    }

    let [zard, reworded, first, second_set, _, unlisted, vague] = &lines[..] else {
        panic!("{lines:?}");
    };
    assert_eq!(zard["set"], "Base Set");
    assert!(zard["card"].is_string());
    assert_eq!(zard["card"], reworded["card"]);
    assert_eq!(zard["card"], unlisted["card"]);
    assert_ne!(zard["card"], first["card"]);
    assert_ne!(zard["card"], second_set["card"]);
    assert_eq!(first["variant"], json!(["1st Edition"]));
    assert_eq!(vague.get("card"), Some(&Value::Null));

    let table = site.command(&["identify", "page.json"]).await.succeeded();
    table.printed(&["Base Set · #4 · Charizard", "(unsure)"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_search_finds_what_its_rule_alerts_on_cheapest_first() {
    let words = "zard, base set: PSA 9+";
    let site = site(&card_rule("wanted", words)).await;
    let expected = [ZARD_REWORDED, ZARD_FIRST, ZARD];

    let saved = search_page(&site, words).await.succeeded();
    assert_eq!(names(&saved.json_lines()), expected);
    assert_has(&saved.stderr, "name Charizard");
    assert_has(&saved.stderr, "grade 9 or better");

    let live = site.command(&["search", words, "--json"]).await.succeeded();
    assert_eq!(names(&live.json_lines()), expected);

    let alerts = scan_page(&site).await.succeeded().alerts();
    let wanted = expected.map(|title| format!("wanted: {title}"));
    assert_eq!(BTreeSet::from_iter(alerts), BTreeSet::from(wanted));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_search_that_cannot_find_anything_says_why() {
    let site = site(DEAL).await;
    assert_eq!(search_page(&site, "mew").await.succeeded().stdout, "");

    let misspelt = search_page(&site, "charizrd").await.succeeded();
    assert_eq!(misspelt.stdout, "");
    assert_has(&misspelt.stderr, "did you mean \"charizard\"");

    search_page(&site, &"é".repeat(200)).await.succeeded();
    search_page(&site, &"é".repeat(201))
        .await
        .failed_with(&["the limit is 200"]);
    search_page(&site, "?!")
        .await
        .failed_with(&["no card in particular"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_api_takes_the_same_words_in_a_search_and_a_draft() {
    let site = site(DEAL).await;
    let _process = site.run().await;
    let mut book = Value::Null;
    eventually("the book", async || {
        book = get(&site, "/api/book?text=").await;
        book["total"] == 6
    })
    .await;
    assert_eq!(book["understood"], Value::Null);

    let found = get(&site, "/api/book?text=base+set+zard&max_price_usdc=85").await;
    assert_eq!(
        names(found["listings"].as_array().unwrap()),
        [ZARD_REWORDED, ZARD_FIRST]
    );
    assert_has(found["understood"].as_str().unwrap(), "name Charizard");
    assert_eq!(get(&site, "/api/book?text=mew").await["total"], 0);
    let too_long = format!("/api/book?text={}", "a".repeat(201));
    assert_eq!(site.get(&too_long).await.unwrap().0, 400);

    let draft = card_rule("draft", "zard") + "grader = 'PSAA'\n";
    for route in ["try", "backtest"] {
        let url = format!("http://127.0.0.1:{}/api/rules/{route}", site.api_port);
        let request = site.http.post(url).json(&json!({"toml": draft}));
        let reply: Value = request.send().await.unwrap().json().await.unwrap();
        assert_eq!(reply["understood"][0]["words"], "zard", "{reply}");
        assert_eq!(reply["understood"][0]["meaning"], "name Charizard");
        assert_has(reply["warnings"][0].as_str().unwrap(), "rule draft: ");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn check_counts_the_stored_cards_that_fit_each_rule() {
    let rules = card_rule("zards", "base set zard")
        + "max_price_usdc = 1\n"
        + &card_rule("slip", "charizrd");
    let site = site(&rules).await;
    let before = site.command(&["check"]).await.succeeded();
    before.printed(&["not counted", "\"base set zard\" means", "name Charizard"]);
    assert!(!site.path("slabscout.db").exists());

    let process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 6).await;
    process.terminate().await.succeeded();
    site.command(&["check"]).await.succeeded().printed(&[
        "fits 1 of 2 rules",
        "zards: fits 3 cards",
        "slip: fits NO stored card",
        "did you mean \"charizard\"",
    ]);

    let mut many = rules;
    for number in 0..200 {
        many += &card_rule(&format!("more-{number}"), "mewtwo");
    }
    site.write("rules.toml", many);
    let summary = site.command(&["check"]).await.succeeded();
    assert!(!summary.stdout.contains("more-"), "{}", summary.stdout);
    summary.printed(&["fits 201 of 202 rules", "slip: fits NO stored card"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn check_works_without_its_database() {
    let mut site = site(&card_rule("zards", "zard")).await;
    site.configure(&format!(
        "database = 'postgres://scout@127.0.0.1:{}/db'",
        free_port()
    ));
    let checked = site.command(&["check"]).await.succeeded();
    assert_has(&checked.stderr, "cards are not counted");
    checked.printed(&["\"zard\" means name Charizard"]);

    let offline = site.command(&["check", "--offline"]).await.succeeded();
    assert!(
        !offline.stderr.contains("not counted"),
        "{}",
        offline.stderr
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn explain_shows_both_readings() {
    let site = site(&card_rule("zards", "zard")).await;
    let mint = address(ZARD_FIRST).to_string();
    let explained = site
        .command(&["explain", &mint, "--from", "page.json"])
        .await;
    explained.succeeded().printed(&[
        "Base Set · #4 · Charizard · English · 1st Edition",
        "zards: MATCH",
        "\"zard\" means name Charizard",
    ]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unknown_grader_is_warned_of_wherever_rules_are_loaded() {
    let odd_rule = |id: &str| format!("[[rule]]\nid = '{id}'\ngrader = 'PSAA'\n");
    let site = site(&odd_rule("odd")).await;
    site.write("events.jsonl", listing_event("Mew", "70").to_string());
    let mint = address(ZARD).to_string();
    for command in [
        &["check"][..],
        &["scan", "--from", "page.json"],
        &["backtest", "events.jsonl"],
        &["explain", &mint, "--from", "page.json"],
    ] {
        assert_has(
            &site.command(command).await.succeeded().stderr,
            "rule odd: ",
        );
    }

    let process = site.run().await;
    process.wait_for_log("rule odd: ").await;
    let many: String = (1..=23)
        .map(|number| odd_rule(&format!("odd-{number}")))
        .collect();
    site.write("rules.toml", many);
    process.wait_for_log("and 3 more").await;
    assert_has(&process.log(), "rule odd-20: ");
    assert!(!process.log().contains("rule odd-21: "));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_users_own_words_hold_from_the_start_and_through_a_reload() {
    let words = "old stack lab cat";
    let mut site = site(&card_rule("mine", words)).await;
    assert_eq!(search_page(&site, words).await.succeeded().stdout, "");

    site.configure("card_words = 'words.toml'");
    site.write(
        "words.toml",
        "nicknames = { 'lab cat' = 'mewtwo' }\n\
         [[set]]\nname = 'Base Set'\naliases = ['Old Stack']\n",
    );
    let found = search_page(&site, words).await.succeeded();
    assert_eq!(names(&found.json_lines()), [MEWTWO]);
    let alert = format!("mine: {MEWTWO}");
    assert_eq!(
        scan_page(&site).await.succeeded().alerts(),
        [alert.as_str()]
    );

    let _process = site.run().await;
    site.expect(&[&alert]).await;
    site.write("words.toml", "not read again");
    site.write("rules.toml", card_rule("reloaded", "lab cat"));
    site.expect(&[alert, format!("reloaded: {MEWTWO}")]).await;
    site.command(&["halt"]).await.succeeded();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slip_in_the_users_words_is_named_with_its_line() {
    let mut site = site(DEAL).await;
    site.configure("card_words = 'words.toml'");
    site.command(&["check"])
        .await
        .failed_with(&["words.toml: cannot read it"]);

    site.write("words.toml", "# Mine.\n[[set]]\nname = 'Jungel'\n");
    site.command(&["identify", "page.json"])
        .await
        .failed_with(&["words.toml, line 3", "write \"Jungle\""]);

    site.write(
        "words.toml",
        "[[set]]\nname = 'Jungle'\nalias = ['Woods']\n",
    );
    scan_page(&site)
        .await
        .failed_with(&["words.toml, line 3", "did you mean `aliases`"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn comparable_sales_join_wordings_and_keep_a_reverse_holo_apart() {
    let site = Site::on_chain(DEAL).await;
    let mint = |title: &str| {
        site.world().mint(CardSpec {
            set: "Evolving Skies".into(),
            ..CardSpec::insured(title, 100)
        })
    };
    let plain_title = "2021 #49 Pikachu PSA 10 Evolving Skies Pokemon";
    let reverse_title = "2021 #49 Pikachu PSA 10 Evolving Skies Pokemon Reverse Holo";
    let reworded_title = "2021 Pokemon Sword & Shield Evolving Skies Pikachu #049 PSA 10";
    let plain = mint(plain_title);
    let reverse = mint(reverse_title);
    let sales = [
        (mint(plain_title), 20),
        (mint(reworded_title), 30),
        (mint(reverse_title), 400),
    ];

    let _process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 5).await;
    for (sold, dollars) in sales {
        let page = format!("/api/card?mint={sold}");
        site.world().list(sold, dollars * USD);
        eventually("the listing", async || {
            get(&site, &page).await["ask"].is_object()
        })
        .await;
        site.world()
            .buy(sold, address(&format!("buyer at {dollars}")));
        eventually("the sale", async || {
            get(&site, &page).await["sales"][0].is_object()
        })
        .await;
    }

    // The last sale first, so that the plain card is judged with all three known.
    for (card, expected) in [(reverse, &["400.00"][..]), (plain, &["20.00", "30.00"])] {
        let mut comparables = Vec::new();
        eventually("the comparable sales", async || {
            let page = get(&site, &format!("/api/card?mint={card}")).await;
            comparables = page["comparables"].as_array().unwrap().clone();
            comparables.len() >= expected.len()
        })
        .await;
        let mut prices: Vec<_> = comparables
            .iter()
            .map(|sale| sale["price_usdc"].as_str().unwrap())
            .collect();
        prices.sort_unstable();
        assert_eq!(prices, expected);
    }
}
