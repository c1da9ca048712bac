//! Which titles are one printing.

use std::collections::HashMap;

use cards::{Lexicon, Slab};
use market::{Card, GradeTier, Language};

use crate::{card, slab};

/// The titles of a group are one printing, and no two groups are.
const GROUPS: &[&[&str]] = &[
    &[
        "1999 #2 Blastoise-Holo PSA 9 Game Pokemon",
        "1999 #2 BASE SET HOLO BLASTOISE CGC 7. POKEMON",
        "1999 Blastoise #002 BGS 8.5 Pokemon | Base Set - Unlimited",
        "1999 POKEMON GAME #2 BLASTOISE-HOLO PSA 6",
        "PSA 8 Blastoise 2/102 Pokémon Base Set Holo Rare",
    ],
    &[
        "1999 #2 BLASTOISE-HOLO PSA 9 POKEMON GAME | 1ST EDITION",
        "1999 #2 BASE SET SHADOWLESS 1ST EDITION HOLO BLASTOISE PSA 4 POKEMON",
    ],
    &["1999 #2 Blastoise-Holo PSA 9 Shadowless Game Pokemon"],
    &["1999 #2 Blastoise-Holo PSA 9 French Base Set Pokemon"],
    &["1999 #2 Blastoise-Holo PSA 9 Game Pokemon | Missing Stage"],
    &[
        "2000 #2 Blastoise-Holo PSA 9 Game Base II Pokemon",
        "2000 #2 BASE SET 2 HOLO BLASTOISE CGC 9 POKEMON",
    ],
    &[
        "2021 #2 Blastoise-Holo PSA 10 Celebrations Classic Collection Pokemon",
        "2021 #2 SWSH CELEBRATIONS CLASSIC BASE SET BLASTOISE PSA 9 POKEMON",
    ],
    &["1999 #8 Machamp-Holo 1st Edition PSA 9 Game Pokemon"],
    &["1999 #8 Machamp-Holo 1st Edition Shadowless PSA 9 Game Pokemon"],
    &[
        "2023 #143 Snorlax Master Ball Reverse Holo PSA 10 Japanese Sv2a- 151 Pokemon",
        "2023 #143 JAPANESE SV 151 MASTER BALL SNORLAX CGC 10 POKEMON",
    ],
    &[
        "2023 #143 SNORLAX PSA 10 POKEMON JAPANESE SV2a-POKEMON 151 | REVERSE HOLO",
        "2023 #143 JAPANESE SV 151 POKE BALL HOLO SNORLAX CGC 10 POKEMON",
    ],
    &["2023 #143 Snorlax PSA 10 Japanese Sv2a- 151 Pokemon"],
    &[
        "2023 #143 Snorlax PSA 10 Mew EN-151 Pokemon",
        "2023 #143 Snorlax CGC 10 Gem Mint Pokemon | Scarlet & Violet 151",
    ],
    &[
        "2021 #218 Full Art/Rayquaza Vmax PSA 10 Sword & Shield Evolving Skies Pokemon",
        "2021 #218 SWSH EVOLVING SKIES SECRET RARE RAYQUAZA VMAX BGS 9 POKEMON",
        "2012 #218 Rayquaza VMAX CGC 10 Pristine Evolving Skies - English Pokem",
    ],
    &[
        "2020 #050 Charizard V PSA 10 Swsh Black Star Promo Pokemon",
        "2020 #SWSH050 SWSH BLACK STAR PROMO CHAMPION'S PATH ETB CHARIZARD V PSA 9 POKEMON",
        "2020 #SWSH050 Charizard V CGC 9 Pokemon - Black Star Promos | Elite Trainer Box",
    ],
    &["2023 #027 Pikachu PSA 10 Svp EN-SV Black Star Promo Pokemon"],
    &[
        "2023 #27 Pikachu PSA 9 Pokemon SV Black Star Promo | Pokemon Center ETB",
        "2023 #27 Pikachu CGC 9 Black Star Promos | Paldea Evolved Poke Ctr ETB",
    ],
    &[
        "2022 #TG20 Rayquaza VMAX PSA 10 Sword & Shield Silver Tempest Pokemon",
        "2022 #20 Rayquaza VMAX CGC 9 Pokemon | Silver Tempest - Trainer Gallery",
    ],
    &[
        "2019 #10 Detective Pikachu-Holo PSA 10 Sun & Moon Detective Pikachu Pokemon",
        "2019 #10 SM DETECTIVE PIKACHU HOLO DETECTIVE PIKACHU CGC 10 POKEMON",
    ],
    &[
        "2005 #16 Deoxys-Holo PSA 9 EX Deoxys Pokemon",
        "2005 #16 EX DEOXYS HOLO DEOXYS CGC 9 POKEMON",
    ],
    &["2025 #059 Umbreon Reverse Holo PSA 10 Pre EN-Prismatic Evolutions Pokemon"],
    &["2025 #059 Umbreon Poke Ball Reverse Holo PSA 10 Pre EN-Prismatic Evolutions Pokemon"],
    &[
        "2015 #150 Pretend Magikarp Pikachu PSA 10 Japanese XY Promo Pokemon",
        "2015 #150 JAPANESE XY PROMO MAGIKARP PONCHO PIKACHU PSA 9 POKEMON",
    ],
    // A set that the table lacks.
    &[
        "2027 #201 Mega Zeraora EX PSA 10 Vlt EN-Voltage Dawn Pokemon",
        "2027 #201 Mega Zeraora ex CGC 10 Pristine Voltage Dawn - VLT EN - English Pokemon",
        "2027 #201 MEGA EVOLUTION VOLTAGE DAWN SIR MEGA ZERAORA EX PSA 9 POKEMON",
    ],
    &["2027 #201 Mega Zeraora EX PSA 10 Japanese M9-Voltage Dawn Pokemon"],
    &[
        "2023 #119 Monkey D. Luffy PSA 10 One Piece OP05-Awakening of the New Era Pokemon",
        "2023 #OP05-119 Monkey.D.Luffy CGC 10 Awakening of the New Era (OP05) - English",
    ],
    &["2023 #119 MONKEY D. LUFFY PSA 10 ONE PIECE OP05 | ALTERNATE ART"],
    &["2023 #119 MONKEY D. LUFFY PSA 10 ONE PIECE OP05 | MANGA ALTERNATE ART"],
    &[
        "2003 #111 LeBron James PSA 10 Topps Chrome",
        "2003-04 Topps Chrome Basketball #111 LEBRON JAMES RC BGS 9.5",
    ],
    &["2003 #111 LeBron James PSA 10 Topps Chrome | Refractor"],
    &["2003 #111 LeBron James PSA 10 Topps Chrome Black Refractor"],
    &["2003 #111 LeBron James Auto PSA 10 Topps Chrome"],
    &["2021 #306 Jalen Green PSA 10 Panini Prizm"],
    &["2021 #306 Jalen Green PSA 10 Panini Prizm | Prizm"],
    &["2021 #306 Jalen Green PSA 10 Panini Prizm | Green Prizm"],
    &["2025 #299 Kai'Sa PSA 10 Riftbound Origins"],
    &["2025 #299* Kai'Sa PSA 10 Riftbound Origins"],
    &["2023 #27 Pikachu CGC 9 SV Black Star Promo Pokemon | Finalist"],
    &["2023 #27 Pikachu-Inverted CGC 9 SV Black Star Promo Pokemon"],
    &["2021 #25 Pikachu PSA 10 McDonald's Collection Pokemon"],
    &["2021 #25 Pikachu-Holo PSA 10 McDonald's Collection Pokemon"],
    &["2000 #6 Charizard PSA 9 Topps Pokemon TV Animation"],
    &["2000 #6 Charizard-Foil PSA 9 Topps Pokemon T.V. Animation"],
    &["2000 #201 Unown F PSA 9 Japanese Neo 2 Pokemon"],
    &["2000 #201 Unown U PSA 9 Japanese Neo 2 Pokemon"],
    &["2022 #1 Pikachu PSA 10 Simplified Chinese Promo Pokemon"],
    &["2022 #1 Pikachu PSA 10 Traditional Chinese Promo Pokemon"],
];

#[test]
fn wording_does_not_split_a_printing_and_a_variant_does() {
    let mut groups_by_key = HashMap::new();
    for group in GROUPS {
        let key = slab(group[0]).printing.key.expect(group[0]);
        for title in *group {
            assert_eq!(slab(title).printing.key.as_ref(), Some(&key), "{title}");
        }
        assert_eq!(groups_by_key.insert(key, group), None, "{group:?}");
    }
}

#[test]
fn a_title_that_lacks_too_much_is_unsure() {
    for title in [
        "2020 #25 Pikachu PSA 10",
        "1999 Blastoise-Holo PSA 9 Game Pokemon",
        "1999 #2 Blastoise PSA 9 Base Set",
        "1998 #25 Pikachu PSA 9 Japanese Promo Pokemon",
        "2024 #001 Monkey D. Luffy PSA 10 One Piece Promos",
        "2021 #2 Blastoise-Holo PSA 10 Base Set Pokemon",
        "",
    ] {
        assert_eq!(slab(title).printing.key, None, "{title}");
    }
    let contradicted = Card {
        number: Some("3".into()),
        ..card(GROUPS[0][0])
    };
    assert_eq!(Slab::of(&contradicted).printing.key, None);
}

#[test]
fn a_label_gives_each_fact() {
    let read =
        slab("2001 #042 JAPANESE WEB 1ST EDITION HOLO DARK CHARIZARD CGC 10 PRISTINE POKEMON");
    let view = read.printing.view();
    assert_eq!(view.franchise.unwrap(), "Pokemon");
    assert_eq!(view.year, Some(2001));
    assert_eq!(view.set.unwrap(), "Web");
    assert_eq!(view.number.unwrap(), "42");
    assert_eq!(view.name.unwrap(), "Dark Charizard");
    assert_eq!(view.language, Some(Language::Japanese));
    assert_eq!(view.variant, ["1st Edition"]);
    assert_eq!(read.tier, Some(GradeTier::Pristine));
    assert_eq!(slab("2026 #1 Mew PSA 10 Perfect Order Pokemon").tier, None);
}

#[test]
fn the_title_outranks_a_wrong_category_and_year() {
    let misfiled = Card {
        year: Some(1999),
        ..card("2024 #051 Boa Hancock PSA 10 One Piece OP07-500 Years in the Future Pokemon")
    };
    let view = Slab::read(&misfiled, Lexicon::in_use()).printing.view();
    assert_eq!(view.franchise.unwrap(), "One Piece");
    assert_eq!(view.year, Some(2024));
    assert_eq!(view.number.unwrap(), "OP07-051");
}

#[test]
fn fields_say_what_the_title_leaves_out() {
    let with_fields = |parallel: &str| {
        let card = Card {
            set: Some("Pokemon Japanese Sv2a- 151".into()),
            number: Some("143/165".into()),
            parallel: Some(parallel.into()),
            ..card("2023 Snorlax PSA 10")
        };
        Slab::of(&card).printing.key.clone().unwrap()
    };
    let key = |title| slab(title).printing.key.unwrap();
    assert_eq!(
        with_fields("Base"),
        key("2023 #143 Snorlax PSA 9 Japanese 151 Pokemon")
    );
    assert_eq!(with_fields("Master Ball Reverse Holo"), key(GROUPS[9][0]));
}

#[test]
fn copies_share_a_grader_a_grade_and_a_tier() {
    let copy = |grade| slab(&format!("1999 #2 Blastoise {grade} Base Set Pokemon")).copy_key();
    assert_eq!(copy("BGS 9.5").unwrap(), copy("Beckett 9.5").unwrap());
    assert_ne!(copy("BGS 9.5"), copy("BGS 9"));
    assert_ne!(copy("BGS 9"), copy("PSA 9"));
    assert_ne!(copy("CGC 10"), copy("CGC 10 Pristine"));
    assert_eq!(copy("PSA"), None);
}
