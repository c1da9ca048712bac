//! A `when` expression compares text as a rule's keys do.

use engine::Subject;
use market::Card;

use crate::driver::{MINT, refusal, rules};

fn rule_file(expression: &str) -> String {
    format!("[[rule]]\nid = 'r'\nwhen = '{expression}'")
}

fn holds(expression: &str) -> bool {
    let card = Card {
        name: Some("2022 #25 Flabébé Holo".into()),
        set: Some("Romance Dawn".into()),
        franchise: Some("ONE PIECE".into()),
        grader: Some("Beckett".into()),
        ..Card::default()
    };
    let set = rules(&rule_file(expression));
    set.rules()[0].conditions_hold(&Subject::new(MINT, &card, None))
}

#[test]
fn capitals_accents_and_spellings_make_no_difference() {
    for expression in [
        r#"card.name.contains("HOLO")"#,
        r#"card.name.contains("Flabébé")"#,
        r#"card.name.contains("flabebe")"#,
        r#"card.set.startsWith("Romance")"#,
        r#"card.franchise == "One Piece""#,
        r#""BGS" == card.grader"#,
        r#"card.grader in ["PSA", "BGS"]"#,
        r#"card.name.matches("Flabébé (HOLO|Reverse)$")"#,
        r#"card.name.matches("^[0-9]+ #25")"#,
    ] {
        assert!(holds(expression), "{expression}");
    }
}

#[test]
fn other_text_does_not_match() {
    for expression in [
        r#"card.name.contains("Mew")"#,
        r#"card.franchise != "One Piece""#,
        r#"card.grader in ["PSA", "CGC"]"#,
        r#"card.name.matches("^Flabébé")"#,
    ] {
        assert!(!holds(expression), "{expression}");
    }
}

#[test]
fn text_that_can_never_match_is_refused() {
    for (expression, expected) in [
        (
            r#"(card.name + card.set).contains("Mew")"#,
            r#"write "mew""#,
        ),
        (r#"card.franchise.matches("one piece")"#, "has no spaces"),
        (r#"card.franchise.matches("yu-gi-oh")"#, "or punctuation"),
        (r#"!card.grader.matches("psa|BGS")"#, r#"spelt "beckett""#),
    ] {
        let message = refusal(&rule_file(expression));
        assert!(message.contains("line 3, `when`"), "{message}");
        assert!(message.contains(expected), "{message}");
    }
}
