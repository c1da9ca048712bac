//! Which cards a collector's words find.

use cards::{Lexicon, Vocabulary};

use crate::{query, slab};

const SHELF: [(&str, &str); 25] = [
    ("base", "1999 #4 Charizard-Holo PSA 9 Game Pokemon"),
    (
        "base-first",
        "1999 #4 BASE SET 1ST EDITION HOLO CHARIZARD BGS 9.5 POKEMON",
    ),
    (
        "base-two",
        "2000 #4 Charizard-Holo PSA 9 Game Base II Pokemon",
    ),
    ("dark", "2000 #4 DARK CHARIZARD-HOLO PSA 10 POKEMON ROCKET"),
    ("blastoise", "1999 #2 Blastoise-Holo CGC 8 Base Set Pokemon"),
    (
        "moon",
        "2021 #215 Full Art/Umbreon Vmax PSA 10 Sword & Shield Evolving Skies Pokemon",
    ),
    (
        "umbreon",
        "2021 #095 Umbreon Vmax PSA 8 Sword & Shield Evolving Skies Pokemon",
    ),
    ("mew", "2023 #151 Mew EX CGC 8 Mew EN-151 Pokemon"),
    ("mewtwo", "2023 #150 Mewtwo CGC 8 Mew EN-151 Pokemon"),
    (
        "master",
        "2023 #025 Pikachu Master Ball Reverse Holo CGC 8 Japanese Sv2a- 151 Pokemon",
    ),
    (
        "reverse",
        "2023 #025 Pikachu Reverse Holo CGC 8 Japanese Sv2a- 151 Pokemon",
    ),
    ("pikachu", "2023 #025 Pikachu CGC 8 Mew EN-151 Pokemon"),
    ("hooh", "2001 #7 NEO REVELATION HOLO HO-OH CGC 8 POKEMON"),
    ("duck", "1999 #27 Farfetch'd CGC 8 Game Pokemon"),
    (
        "lance",
        "2021 #133 LANCE'S CHARIZARD V CGC 8 POKEMON SWSH BLACK STAR PROMO",
    ),
    (
        "box",
        "2021 #179 FLAREON V CGC 8 POKEMON SWSH BLACK STAR PROMO | UMBREON VMAX BOX",
    ),
    (
        "manga",
        "2023 #119 MONKEY D. LUFFY CGC 8 ONE PIECE OP05 | MANGA ALTERNATE ART",
    ),
    (
        "luffy",
        "2023 #060 Monkey D. Luffy CGC 8 One Piece OP05-Awakening of the New Era",
    ),
    (
        "ace",
        "2022 #013 Portgas D. Ace CGC 8 One Piece OP02-Paramount War",
    ),
    ("kobe", "1996 #138 Kobe Bryant RC SGC 8 Topps Chrome"),
    (
        "star",
        "2005 #113 ENTEI-HOLO CGC 8 POKEMON EX UNSEEN FORCES | GOLD STAR",
    ),
    ("trout", "2011 #US175 Mike Trout CGC 8 Topps Update"),
    (
        "goku",
        "2024 #FB01-139 Son Goku CGC 8 Dragon Ball Fusion World",
    ),
    (
        "ultra",
        "2023 #182 VENUSAUR EX CGC 8 POKEMON MEW EN-151 | ULTRA RARE",
    ),
    ("sir", "2023 #198 Venusaur EX CGC 8 Mew EN-151 Pokemon"),
];

fn found(words: &str) -> String {
    let query = query(words);
    let fitting = SHELF
        .iter()
        .filter(|(_, title)| query.matches(&slab(title)));
    fitting.map(|(name, _)| *name).collect::<Vec<_>>().join(" ")
}

#[test]
fn words_find_their_cards_and_no_near_miss() {
    for (words, wanted) in [
        ("base set zard psa 9", "base"),
        ("9 PSA, Zard (set: base)", "base"),
        ("charizard 4/102", "base base-first"),
        ("charizard base set 2", "base-two"),
        ("blastoise 2 base set", "blastoise"),
        ("1st ed charizard", "base-first"),
        ("base set charizard unlimited", "base"),
        ("base set charizard plain", "base"),
        ("psa 9+", "base base-two dark moon"),
        ("bgs9.5", "base-first"),
        ("charizard 9.5+", "base-first dark"),
        ("team rocket charizard", "dark"),
        ("moonbreon", "moon"),
        ("umbreon vmax 215", "moon"),
        ("umbreon alt art", "moon"),
        ("skies umbreon", "moon umbreon"),
        ("umbreon v", ""),
        ("mew", "mew"),
        ("jp 151 pikachu master ball", "master"),
        ("ball pikachu master", "master"),
        ("pikachu reverse holo", "reverse"),
        ("english 151 pikachu", "pikachu"),
        ("ho oh", "hooh"),
        ("trout us175", "trout"),
        ("goku fb01-139", "goku"),
        ("1996-97 kobe", "kobe"),
        ("kobe kobe", ""),
        ("venusaur sir", "sir"),
        ("venusaur full art", "ultra sir"),
        ("charizard gem mint", "base-first dark"),
        ("charizard psa 9 or better", "base base-two dark"),
        ("1st edition shadowless", "base-first"),
        ("entei gold star", "star"),
        ("HoOh neo", "hooh"),
        ("farfetchd", "duck"),
        ("Farfetch’d #027", "duck"),
        ("lance charizard", "lance"),
        ("swsh133", "lance"),
        ("swsh promo lances", "lance"),
        ("op05 luffy manga", "manga"),
        ("Monkey.D.Luffy OP05-060", "luffy"),
        ("ace cgc 8", "ace"),
        ("1996 kobe rookie", "kobe"),
    ] {
        assert_eq!(found(words), wanted, "{words}");
    }
}

#[test]
fn a_search_says_how_it_was_understood() {
    assert_eq!(
        query("moonbreon psa 9+").to_string(),
        "set Evolving Skies (English), name Umbreon, name VMAX, number 215, grader PSA, grade 9 or \
         better"
    );
    assert!(query("graded card!").is_empty());
}

#[test]
fn a_misspelt_word_gets_the_nearest_known_one() {
    let mut vocabulary = Vocabulary::new(Lexicon::in_use());
    vocabulary.learn(&slab(SHELF[19].1));
    assert_eq!(
        vocabulary.misspelt(&query("charzard bryent kobe qqqqq")),
        [
            ("charzard", Some("charizard")),
            ("bryent", Some("bryant")),
            ("qqqqq", None)
        ]
    );
}
