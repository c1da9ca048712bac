//! Reading rule files, and what is said of a mistake in one.

use engine::{
    Rule, RuleSetBuilder,
    file::{Document, read_text},
};

use crate::driver::{refusal, rules};

#[test]
fn a_mistake_names_the_line_the_key_and_the_fix() {
    let cases = [
        (
            "max_price = 5",
            "line 3, `max_price`: unknown key `max_price`: did you mean `max_price_usdc`?",
        ),
        (
            "max_price_usdc = '1,250'",
            "line 3, `max_price_usdc`: \"1,250\" is ambiguous",
        ),
        (
            "min_grade = 11",
            "line 3, `min_grade`: \"11\" is not a grade",
        ),
        (
            "on = 'sale'",
            "line 3, `on`: \"sale\" is not known: use one of listing, removal",
        ),
        (
            "name_contains = []",
            "line 3, `name_contains`: the list is empty",
        ),
        (
            "name_contains = ' '",
            "line 3, `name_contains`: \" \" has nothing to match",
        ),
        ("grader = “PSA”", "curly quotes"),
        ("grader =\u{a0}'PSA'", "no-break space"),
        ("```", "Markdown fence"),
        ("mint = [\n\"0\",\n]", "line 4, `mint`"),
        (
            "max_year = 1999\nmin_year = 2000",
            "line 4, `min_year`: it is above the maximum",
        ),
        (
            "reason = 'sold'",
            "line 3, `reason`: it needs on = \"removal\"",
        ),
        (
            "[[rule]]\nid = 'r'",
            "line 4, `id`: a rule in rules.toml is already called \"r\"",
        ),
    ];
    for (lines, expected) in cases {
        let message = refusal(&format!("[[rule]]\nid = 'r'\n{lines}"));
        assert!(
            message.starts_with("rules.toml, line") && message.contains(expected),
            "{message}"
        );
    }
    assert!(refusal("[rule]\nid = 'r'").contains("[[name]]"));
    assert!(refusal("# nothing").contains("it has no rules"));
    assert!(refusal(&format!("a = {}", "[".repeat(100_000))).contains("line 1"));
}

#[test]
fn spellings_of_one_rule_are_one_rule() {
    let plain =
        rules("[[rule]]\nid = 'r'\ngrader = 'beckett'\nmax_price_usdc = 50.5\nmin_drop_pct = 10");
    let lines = [
        "[[rule]]",
        "id='r'",
        "on='Listing'",
        "grader=['BGS']",
        "max_price_usdc='$50.50'",
        "min_drop_pct='10%'",
    ];
    let typed = rules(&lines.join("\r\n"));
    assert_eq!(plain.rules(), typed.rules());
}

#[test]
fn a_byte_order_mark_says_the_encoding_and_other_encodings_are_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = "\u{FEFF}a\né";
    for bytes in [
        text.as_bytes().to_vec(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        std::fs::write(&file, bytes).unwrap();
        assert_eq!(read_text(file.path()).unwrap(), "a\né");
    }
    std::fs::write(&file, b"a\n\xE9").unwrap();
    assert!(
        read_text(file.path())
            .unwrap_err()
            .to_string()
            .contains("line 2: this is not UTF-8")
    );
}

#[test]
fn a_rules_text_stays_as_typed_and_reads_back() {
    let first = "id = 'a'\ngrader = ['BGS', \"PSA\"]\nmax_price_usdc = '$50.50'\n";
    let second = "id = 'b'\nfranchise = 'Pokémon'\n";
    let toml = format!("[[rule]]\n{first}\n# A comment.\n[[rule]]\n{second}");
    let mut builder = RuleSetBuilder::default();
    builder
        .add_file(&Document::new("rules.toml", toml))
        .unwrap();
    let written = builder.finish().unwrap();

    assert_eq!(written.texts, [first, second]);
    for (text, rule) in written.texts.iter().zip(written.set.rules()) {
        assert_eq!(&Rule::from_text(text).unwrap(), rule);
    }
}
