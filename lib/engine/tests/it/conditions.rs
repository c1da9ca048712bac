//! Each key of a rule, at its bound.

use market::{Address, Ask, Card, Change, Source};

use crate::driver::{Driver, MINT, SELLER, seen, usdc};

fn matches(condition: &str, card: Card, ask: Ask) -> bool {
    let report = market::Observation {
        card: Some(card),
        ..seen(Source::GrailSwap, 0, Change::Ask(ask))
    };
    !Driver::new(&format!("[[rule]]\nid = 'r'\n{condition}"))
        .observe(report)
        .is_empty()
}

/// Each condition with a value that holds, at its very edge where it has one, and one that does
/// not.
fn cases() -> Vec<(&'static str, String, String)> {
    let address = |address: Address| format!("'{address}'");
    let plain = [
        ("max_price_to_insured_pct", "70.1", "70.099999"),
        ("min_insured_usdc", "100", "100.01"),
        ("max_insured_usdc", "'$100'", "99.99"),
        ("min_drop_pct", "50", "50.01"),
        ("name_contains", "['Mew', 'FLABEBE-holo']", "'Holo Flabebe'"),
        ("name_contains", "'Flabebe Holo'", "'#46'"),
        ("name_words", "'flabebe.holo'", "'flabebeholo'"),
        ("card", "'jp flabebe 46/94 bgs 9+'", "'flabebe 46/131'"),
        (
            "card",
            "['mew', 'forbidden light 1st ed']",
            "'forbidden light psa'",
        ),
        ("variant", "['reverse', 'First Edition']", "'plain'"),
        ("autograph", "false", "true"),
        ("rookie", "false", "true"),
        ("set_contains", "'SM6'", "'SM6a'"),
        ("card_number", "'#046/094'", "'TG46'"),
        ("name_excludes", "'Mew'", "['Mew', 'flabébé']"),
        ("name_words", "'japanese flabebe'", "['japanese', 'flab']"),
        ("set_contains", "'forbidden'", "'fossil'"),
        ("franchise", "'POKEMON'", "'Poke'"),
        ("grader", "['PSA', 'BGS']", "'PSA'"),
        ("min_grade", "10", "10"),
        ("max_grade", "10", "9.5"),
        ("grade_tier", "'black label'", "'Pristine'"),
        ("card_number", "46", "'4'"),
        ("language", "'JP'", "'English'"),
        ("edition", "'1st'", "'unlimited'"),
        ("min_year", "2018", "2019"),
        ("max_year", "2018", "2017"),
    ];
    let mut cases: Vec<_> = plain
        .map(|(key, holds, fails)| (key, holds.to_owned(), fails.to_owned()))
        .into();
    cases.push(("seller_allow", address(SELLER), address(MINT)));
    cases.push(("seller_block", address(MINT), address(SELLER)));
    cases
}

fn known() -> (Card, Ask) {
    let card = Card {
        name: Some("2018 #046/094 Flabébé-Holo 1st Edition BGS 10 Japanese".into()),
        set: Some("Forbidden Light".into()),
        franchise: Some("Pokémon".into()),
        grader: Some("Beckett".into()),
        grade: Some("10-Pristine Black Label".into()),
        insured_usdc: Some(usdc("100")),
        checked_at: Some(crate::driver::at(0)),
        ..Card::default()
    };
    (
        card,
        Ask {
            seller: Some(SELLER),
            price: usdc("70.10"),
            previous_price: Some(usdc("140.20")),
            ..Ask::default()
        },
    )
}

#[test]
fn each_condition_holds_at_its_bound_and_not_past_it() {
    let mut cases = cases();
    cases.push(("min_price_usdc", "70.1".into(), "70.100001".into()));
    cases.push(("max_price_usdc", "70.1".into(), "70.099999".into()));
    cases.push(("mint", format!("'{MINT}'"), format!("'{SELLER}'")));
    for (key, holds, fails) in cases {
        let (card, ask) = known();
        assert!(
            matches(&format!("{key} = {holds}"), card.clone(), ask.clone()),
            "{key} = {holds}"
        );
        let card = if key == "min_grade" {
            Card {
                grade: Some("9.5-GEM MINT".into()),
                ..card
            }
        } else {
            card
        };
        assert!(
            !matches(&format!("{key} = {fails}"), card, ask),
            "{key} = {fails}"
        );
    }
}

#[test]
fn a_missing_fact_matches_no_condition() {
    let bare = Ask {
        price: usdc("70.10"),
        ..Ask::default()
    };
    assert!(matches("", Card::default(), bare.clone()));
    for (key, holds, _) in cases() {
        assert!(
            !matches(&format!("{key} = {holds}"), Card::default(), bare.clone()),
            "{key}"
        );
    }
}
