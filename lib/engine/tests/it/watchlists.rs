//! Watchlists become rules: each app's export, the user's own sheets, and bare lists.

use engine::watchlist::{self, LeftOut, Options, Reason, Watchlist, WatchlistError};

use crate::driver::usdc;

const MINT: &str = "So11111111111111111111111111111111111111112";

fn import_at(pct: u16, text: &str) -> Result<Watchlist, WatchlistError> {
    let options = Options {
        prefix: "watch".into(),
        pct,
    };
    watchlist::import(text, &options)
}

fn import(text: &str) -> Watchlist {
    import_at(100, text).unwrap()
}

fn refusal(text: &str) -> String {
    import_at(100, text).err().unwrap().to_string()
}

/// Each entry as `words | graders | grade | limit`, with `-` for what it lacks.
fn rows(text: &str) -> Vec<String> {
    let mut rows = Vec::new();
    for (_, entry) in import(text).entries {
        let parts = [
            entry.words.unwrap_or_default(),
            entry.graders.join(" "),
            entry
                .min_grade
                .map(|grade| grade.to_string())
                .unwrap_or_default(),
            entry
                .limit
                .map(|limit| limit.to_string())
                .unwrap_or_default(),
        ];
        let parts = parts.map(|part| if part.is_empty() { "-".into() } else { part });
        rows.push(parts.join(" | "));
    }
    rows
}

fn limits(amounts: &[&str]) -> Vec<String> {
    let mut text = String::from("Card;Price\n");
    for amount in amounts {
        text += &format!("Mew;{amount}\n");
    }
    let entries = import(&text).entries;
    let limits = entries.iter().map(|(_, entry)| entry.limit.unwrap());
    limits.map(|limit| limit.to_string()).collect()
}

#[test]
fn collectr_gives_the_override_or_the_market_price() {
    let export = "Portfolio Name,Category,Set,Product Name,Card Number,Variance,Grade,\
        Average Cost Paid,Market Price (As of 2026-01-05),Price Override\n\
        A,Pokemon,Jungle,Snorlax (11),11/64,1st Edition Holofoil,PSA 8.0,5,\"1,020.10\",900\n\
        A,Pokemon,Lost Origin,Giratina V (Alternate Full Art),186/196,Holofoil,Ungraded,5,410.5,0\n\
        A,Pokemon,Star Birth,Arceus V,112/100,Holofoil,CGC 10 Pristine,5,60,0\n\
        A,One Piece,Romance Dawn,Nami (016),OP01-016,Normal,BGS 9.5,5,30,0\n";
    assert_eq!(
        rows(export),
        [
            "Jungle Snorlax #11/64 1st edition holo english | PSA | 8 | 900.00",
            "Lost Origin Giratina V #186/196 holo unlimited english | - | - | 410.50",
            "Star Birth Arceus V #112/100 holo pristine | CGC | 10 | 60.00",
            "Romance Dawn Nami #OP01-016 plain english | Beckett | 9.5 | 30.00",
        ]
    );
}

#[test]
fn psa_keeps_a_variety_only_if_it_tells_cards_apart() {
    let export = "Item,Grade Issuer,Grade,Year,Set,Card Number,Subject,Variety,My Cost,\
        PSA Estimate,My Value\n\
        x,PSA,8,1999,POKEMON GAME,2,BLASTOISE-HOLO,SHADOWLESS,1,800.00,-\n\
        x,PSA,10,2021,POKEMON SWSH BLACK STAR PROMO,145,PIKACHU V,CELEBRATIONS BOX,1,90.00,85\n\
        x,PSA,9,2003,TOPPS CHROME,111,LEBRON JAMES,REFRACTOR,1,7000.00,-\n";
    assert_eq!(
        rows(export),
        [
            "POKEMON GAME BLASTOISE-HOLO #2 shadowless english | PSA | 8 | 800.00",
            "SWSH BLACK STAR PROMO PIKACHU V #145 unlimited holo english | PSA | 10 | 85.00",
            "2003 TOPPS CHROME LEBRON JAMES #111 refractor | PSA | 9 | 7000.00",
        ]
    );
}

#[test]
fn tcgplayer_gives_the_price_of_one_copy() {
    let header = "Quantity,Name,Simple Name,Set,Card Number,Printing,Condition,Language,Price";
    let row = "3,Pikachu ex - 238/191,Pikachu ex,SV08: Surging Sparks,238/191,Holofoil,\
        Near Mint,English,$900.00";
    let wanted = ["Surging Sparks Pikachu ex #238/191 holo unlimited english | - | - | 300.00"];
    assert_eq!(rows(&format!("{header},Price Each\n{row},$300.00")), wanted);
    assert_eq!(rows(&format!("{header}\n{row}")), wanted);
}

#[test]
fn pricecharting_gives_cents_and_a_row_with_no_worth_is_left_out() {
    let export = "product-name,console-name,price-in-pennies,include-string,\
        cost-basis-in-pennies,grading-company\n\
        Lapras [1st Edition] #10,Pokemon Fossil,12345,Graded 8,999,CGC\n\
        Mew #8,Pokemon Promo,0,Ungraded,999,\n\
        Eevee #188,Pokemon Japanese Eevee Heroes,5000,Ungraded,999,\n";
    assert_eq!(
        rows(export),
        [
            "Fossil Lapras #10 1st edition holo english | CGC | 8 | 123.45",
            "Eevee Heroes Eevee #188 holo japanese | - | - | 50.00",
        ]
    );
    let left_out = LeftOut {
        line: 3,
        reason: Reason::NoWorth,
    };
    assert_eq!(import(export).left_out, [left_out]);
}

#[test]
fn half_of_a_series_name_is_no_set() {
    assert_eq!(
        rows("Card,Set\nZacian V,Sword & Shield"),
        ["Sword & Shield Zacian V | - | - | -"]
    );
}

#[test]
fn an_own_sheet_reads_the_same_however_it_was_saved() {
    for saved in [
        "Card,Set,No,Grade,Max price\nCharizard,Base Set,4/102,9.5,\"$1,250.50\"",
        "#,Card,Set,Card #,Grade,Max price (USD),\n1,Charizard,Base Set,#4/102,9.5+,1250.5,",
        "\u{feff}sep=;\r\nMeine Liste\r\n\r\nKarte;Set;Nr.;Note;Höchstpreis\r\n\
         Charizard;Base Set;4/102;9,5;1.250,50\r\n;;;;\r\nSumme;;;;1.250,50\r\n",
        "Carte\tExtension\tNuméro\tNote\tPrix max\nCharizard\tBase Set\t4/102\t9,5\t1 250,50 $",
        "| NAME | SET | NUMBER | GRADE | LIMIT |\n|--|--|--|--|--|\n\
         | Charizard | Base Set | 4/102 | 9.5 | USD 1'250.50 |",
    ] {
        let wanted = ["Base Set Charizard #4/102 | - | 9.5 | 1250.50"];
        assert_eq!(rows(saved), wanted, "{saved}");
    }
}

#[test]
fn a_column_settles_its_decimal_mark() {
    assert_eq!(limits(&["2.400", "12,5"]), ["2400.00", "12.50"]);
    assert_eq!(limits(&["2,400", "12.5"]), ["2400.00", "12.50"]);
    assert_eq!(limits(&["2.400", "1.000.000"]), ["2400.00", "1000000.00"]);
    assert_eq!(
        limits(&["2\u{a0}400", "75,-", ".5"]),
        ["2400.00", "75.00", "0.50"]
    );
    assert_eq!(rows("Card,Price\nMew,\"1,250\""), ["Mew | - | - | 1250.00"]);
}

#[test]
fn what_is_in_doubt_is_refused_with_its_line_and_cause() {
    let cases = [
        (
            "Card,Price\n\nMew,90\n\nMew,2.400",
            "line 5: \"2.400\" is ambiguous",
        ),
        ("Card;Price\nMew;1,250", "line 2: \"1,250\" is ambiguous"),
        (
            "Card;Price\nMew;1,5\nMew;1.5\nMew;1.250",
            "line 4: \"1.250\" is ambiguous",
        ),
        ("Card;Price\nMew;12,50 €", "other than US dollars"),
        ("Card;Price\nMew;C$12", "other than US dollars"),
        (
            "Card;Preis (EUR)\nMew;12",
            "line 1: \"Preis (EUR)\" names a currency",
        ),
        ("Card;Price;Currency\nMew;12;GBP", "other than US dollars"),
        ("Card;Price\nMew;-12", "not an amount"),
        ("Card;Price\nMew;12 50", "not an amount"),
        ("Card;Price\nMew;2k", "not an amount"),
        ("Card;Grade\nMew;95", "not a grade"),
        ("Card;Grade\nMew;nine", "not a grade"),
        ("Card,Price\nMew,1,250", "more cells"),
        ("Card,Price\n,12", "names no card"),
        ("Card,Price\nMew\u{1b}[2J,12", "control character"),
        ("Card,Max,Limit\nMew,1,2", "mean the same"),
        ("Mew,100\nLugia,200", "no row is a header"),
        ("Card,Price\n", "no cards"),
    ];
    for (text, cause) in cases {
        let message = refusal(text);
        assert!(message.contains(cause), "{text:?}: {message}");
    }
}

#[test]
fn a_bare_list_has_a_card_on_each_line() {
    let list = "Wanted:\n1. Lugia, Neo Genesis\n- [ ] Mew 9 PSA 9\n\n• zard bgs9,5 under $1,400\n\
        # later\nPokemon\n151 Pikachu\n";
    assert_eq!(
        rows(list),
        [
            "Lugia, Neo Genesis | - | - | -",
            "Mew 9 PSA 9+ | - | - | -",
            "zard bgs9.5+ | - | - | 1400.00",
            "151 Pikachu | - | - | -",
        ]
    );
    assert_eq!(
        rows("Name\nLugia, Neo Genesis"),
        ["Lugia, Neo Genesis | - | - | -"]
    );
}

#[test]
fn a_link_gives_a_mint_and_a_percentage_is_no_price() {
    let sheet = format!("Link,Max %,Paid\nhttp://127.0.0.1/assets/{MINT}?tab=1,80%,5");
    let watchlist = import(&sheet);
    assert_eq!(
        watchlist.rule_file,
        format!(
            "[[rule]]\nid = \"watch-1\"\nmint = \"{MINT}\"\nmax_price_to_insured_pct = \"80\"\n\n"
        )
    );
    assert_eq!(watchlist.unused_headings, ["Paid"]);
}

#[test]
fn a_share_of_the_worth_is_rounded_down() {
    let watchlist = import_at(85, "Card,Value\nMew,412.35\nLugia,0.000003").unwrap();
    let limit = |id| watchlist.rules.get(id).unwrap().max_price();
    assert_eq!(limit("watch-1"), Some(usdc("350.4975")));
    assert_eq!(limit("watch-2"), Some(usdc("0.000002")));
}

#[test]
fn an_exports_variant_is_kept_with_its_worth() {
    let export = "Set,Card Number,Subject,Variety,Autograph Grade,PSA Estimate\n\
        POKEMON JUNGLE,60,PIKACHU,DUELIST SPECTRA,-,500\n\
        POKEMON GAME,4,CHARIZARD,1999-2000,10,900\n";
    let read = rows(export);
    assert!(read[0].contains("duelist spectra"), "{read:?}");
    assert!(read[1].contains("1999 2000 auto"), "{read:?}");

    let sellers = "TCGplayer Id,Set Name,Product Name,Number,Condition,TCG Market Price\n\
        1,Neo Genesis,Lugia,9/111,Near Mint 1st Edition Holofoil,2500.00\n";
    assert_eq!(
        rows(sellers),
        ["Neo Genesis Lugia #9/111 1st edition holo english | - | - | 2500.00"]
    );
}

#[test]
fn an_amount_in_doubt_is_never_the_higher_limit() {
    assert_eq!(
        rows("Card,Price,Current Value\nMew,3000,1500\n"),
        ["Mew | - | - | 1500.00"]
    );
    assert_eq!(rows("lugia under 400\n"), ["lugia | - | - | 400.00"]);
    assert!(refusal("moonbreon - 1200\n").contains("put $ or #"));
    assert!(refusal("Card,Max price,Currency\nLugia,9000,ZAR\n").contains("other than US dollars"));
}

#[test]
fn a_long_dash_before_an_exports_number_is_a_dash() {
    let export = |name| rows(&format!("Name,Simple Name,Card Number\n{name},Mew,8/53\n"));
    assert_eq!(export("Mew – 8/53"), export("Mew - 8/53"));
}
