//! The user's own sets and nicknames.

use cards::{Lexicon, LexiconError, Query, Slab};

use crate::card;

fn lexicon(file: &str) -> Result<Lexicon, LexiconError> {
    Lexicon::new(&toml::from_str(file).expect("the file is valid"))
}

#[test]
fn an_alias_and_a_nickname_join_the_built_in_ones() {
    let lexicon = lexicon(
        "nicknames = { 'big turtle' = 'blastoise' }
         set = [{ name = 'Voltage Dawn', year = 2027, aliases = ['Dawn of Volts'] },
                { name = 'base set', aliases = ['The Original'] }]",
    );
    let lexicon = lexicon.unwrap();
    let read = |title| Slab::read(&card(title), &lexicon);
    assert_eq!(
        read("2027 #9 Blastoise PSA 9 Dawn of Volts Pokemon")
            .printing
            .key
            .unwrap(),
        read("2027 #9 VOLTAGE DAWN BLASTOISE PSA 9 POKEMON")
            .printing
            .key
            .unwrap()
    );
    let query = Query::parse("original Big Turtle", &lexicon);
    assert!(query.matches(&read("1999 #2 Blastoise PSA 9 Game Pokemon")));
    assert!(!query.matches(&read("2000 #2 Blastoise PSA 9 Base Set 2 Pokemon")));
}

#[test]
fn a_misspelt_set_is_refused_with_the_nearest() {
    let refusal = lexicon("set = [{ name = 'Evolving Skys', aliases = ['es'] }]")
        .err()
        .unwrap();
    assert!(
        refusal.to_string().contains("write \"Evolving Skies\""),
        "{refusal}"
    );
}
