//! What holds of any title and any search.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use crate::{query, slab};

/// Few words, so that searches and titles often meet.
const WORDS: &str = "1999 2023 #4 4 4/102 #TG04 OP05-004 151 mew Charizard zard Ho-Oh ex Dark \
    Lance's base set 2 Game Rocket team skies evolving promo SV Japanese EN 1st edition Reverse \
    Master Ball holo PSA bgs 9 10 9+ | one piece luffy Topps é 日本 # / ' 0 pokemon";

fn text(most_words: usize) -> impl Strategy<Value = String> {
    let word = select(WORDS.split_whitespace().collect::<Vec<_>>());
    prop::collection::vec(word, 1..=most_words).prop_map(|words| words.join(" "))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_match_always_shares_an_anchor(
        titles in prop::collection::vec(text(12), 30),
        searches in prop::collection::vec(text(3), 30),
    ) {
        let slabs: Vec<_> = titles.iter().map(|title| slab(title)).collect();
        for words in searches {
            let query = query(&words);
            let anchors = query.anchors();
            for slab in slabs.iter().filter(|slab| query.matches(slab)) {
                let is_shared = slab.anchors().iter().any(|anchor| anchors.contains(anchor));
                prop_assert!(is_shared, "{words}: {slab:?}");
            }
        }
    }

    #[test]
    fn letter_case_and_spacing_change_nothing(title in text(12)) {
        let shouted = title.to_uppercase().replace(' ', "  ");
        prop_assert_eq!(slab(&title).printing.view().name, slab(&shouted).printing.view().name);
        prop_assert_eq!(query(&title), query(&shouted));
    }

    /// Whatever else a remark says, it cannot make a reverse holo the plain card.
    #[test]
    fn a_variant_is_never_lost(remark in text(4)) {
        let plain = "2002 #40 Charizard PSA 10 Pokemon Expedition";
        let reverse = slab(&format!("{plain} | Reverse Holo | {remark}"));
        prop_assert_ne!(reverse.printing.key, slab(plain).printing.key);
    }

    #[test]
    fn any_text_is_read_within_its_own_size(title in "\\PC{0,120}") {
        let name = slab(&title).printing.name;
        prop_assert!(name.split(' ').count() <= 128);
        prop_assert!(!query(&title).to_string().is_empty());
    }
}
