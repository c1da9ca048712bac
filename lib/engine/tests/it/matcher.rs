//! The index against a plain scan.

use engine::Subject;
use market::{Address, AlertKind, Card, Usdc};
use proptest::{option, prelude::*, sample::select, test_runner::RngSeed};

use crate::driver::rules;

/// Few values, so that rules and cards often meet.
fn rule() -> impl Strategy<Value = String> {
    let mint = |byte| format!("'{}'", Address([byte; 32]));
    let keys: Vec<(&str, Vec<String>)> = [
        ("min_price_usdc", &["1", "2"][..]),
        ("max_price_usdc", &["2", "3", "4"]),
        (
            "max_price_to_insured_pct",
            &["50", "66.666666", "66.666667", "100"],
        ),
        (
            "name_contains",
            &[
                "'mew'",
                "'Mewtwo'",
                "['two', 'eevee']",
                "'w e'",
                "'ho oh'",
                "'.'",
                "'art/'",
                "'/9'",
                "'1/'",
            ],
        ),
        (
            "name_words",
            &["'mew'", "'ex mew'", "'ho.oh'", "'lance'", "'-'"],
        ),
        (
            "card",
            &[
                "'mew'",
                "'mew 1'",
                "'base set mewtwo psa 9+'",
                "['neo genesis', 'bgs #3']",
                "'151'",
                "'skies'",
                "'team rocket mew'",
                "'grade 10'",
                "'op05 luffy'",
            ],
        ),
        (
            "set_contains",
            &["'base'", "['set', 'neo']", "'Game'", "'sv2a'", "'skies'"],
        ),
        ("card_number", &["1", "[2, 3]"]),
        ("franchise", &["'pokemon'", "['one piece', 'Pokémon']"]),
        ("grader", &["'psa'", "'BGS'", "['cgc', 'asp']"]),
        ("min_grade", &["0", "9", "9.5"]),
    ]
    .map(|(key, values)| (key, values.iter().map(ToString::to_string).collect()))
    .into_iter()
    .chain([("mint", vec![mint(0), mint(1)])])
    .collect();
    let line = |(key, values): (&'static str, Vec<String>)| {
        option::weighted(0.2, select(values))
            .prop_map(move |value| value.map(|value| format!("{key} = {value}\n")))
    };
    keys.into_iter()
        .map(line)
        .collect::<Vec<_>>()
        .prop_map(|lines| lines.into_iter().flatten().collect())
}

fn dollars() -> impl Strategy<Value = Option<Usdc>> {
    option::weighted(
        0.9,
        (0..5_u64).prop_map(|whole| Usdc::from_micro(whole * 1_000_000)),
    )
}

fn card() -> impl Strategy<Value = Card> {
    let text = |values: &'static [&str]| option::weighted(0.9, select(values).prop_map_into());
    let facts = (
        text(&[
            "#1 Mew ex",
            "#02 MEWTWO",
            "#3 Éevee & Mew",
            "Pikachu",
            "2001 #7 Lance's Ho-Oh 1/99 PSA 9.5 Neo Genesis",
            "2023 #151 Mew ex CGC 10 Japanese 151",
            "2021 #1 Full Art/Team Rocket's Mew BGS 10 Evolving Skies",
            "2023 #003 Monkey D. Luffy PSA 10 One Piece OP05",
        ]),
        text(&["Base Set", "Neo"]),
        text(&["Pokemon", "One Piece"]),
        text(&["PSA", "Beckett", "CGC"]),
        text(&["GEM-MT 10", "9.5-GEM MINT", "NM 7", "AUTHENTIC"]),
        dollars(),
    );
    facts.prop_map(|(name, set, franchise, grader, grade, insured_usdc)| Card {
        name,
        set,
        franchise,
        grader,
        grade,
        insured_usdc,
        ..Card::default()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 64,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_index_finds_what_a_plain_scan_finds(
        bodies in prop::collection::vec(rule(), 60),
        asks in prop::collection::vec((0..3_u8, card(), dollars()), 40),
    ) {
        let mut toml = String::new();
        for (id, body) in bodies.iter().enumerate() {
            toml += &format!("[[rule]]\nid = '{id}'\n{body}");
        }
        let set = rules(&toml);
        let mut matches = 0;
        for (mint, card, price) in asks {
            let subject = Subject::new(Address([mint; 32]), &card, price);
            let mut scanned: Vec<_> = set.rules().iter().collect();
            scanned.retain(|rule| rule.conditions_hold(&subject));
            let mut indexed = set.likely_matches(AlertKind::Listing, &subject);
            indexed.retain(|rule| rule.conditions_hold(&subject));
            matches += scanned.len();
            prop_assert_eq!(indexed, scanned);
        }
        prop_assert!(matches > 0);
    }
}
