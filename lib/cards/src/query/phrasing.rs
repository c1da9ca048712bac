//! Groups a search's words into phrases, in whatever order they were typed.

use compact_str::CompactString;

use crate::{
    Lexicon,
    game::Game,
    lexicon::Phrase,
    sense::Sense,
    words::{Form, Word},
};

pub enum Part<'a> {
    Phrase(&'a Phrase),
    Word(Word),
}

/// Puts what each nickname stands for in its place.
pub fn expand_nicknames(mut words: &[Word], lexicon: &Lexicon) -> Vec<Word> {
    let mut expanded = Vec::new();
    while let [first, rest @ ..] = words {
        // The `1st` of `1st edition` is no nickname.
        let phrases = lexicon.phrases_from(first);
        let phrase = phrases.iter().find(|phrase| phrase.opens(words));
        let phrase_length = phrase.map_or(0, |phrase| phrase.words.len());
        let nickname = lexicon
            .nicknames
            .iter()
            .find(|(nickname, _)| nickname.len() >= phrase_length && opens(nickname, words));
        match nickname {
            Some((nickname, means)) => {
                expanded.extend_from_slice(means);
                words = &words[nickname.len()..];
            }
            None => {
                expanded.push(first.clone());
                words = rest;
            }
        }
    }
    expanded
}

fn opens(nickname: &[Word], words: &[Word]) -> bool {
    nickname.len() <= words.len() && nickname.iter().zip(words).all(|(a, b)| a.text == b.text)
}

/// Words that stand together are surest, so `blastoise 2 base set` is not of Base Set 2.
pub fn group<'a>(typed: &[Word], game: Game, lexicon: &'a Lexicon) -> Vec<Part<'a>> {
    let mut parts = Vec::new();
    let mut loose = Vec::new();
    let mut words = typed;
    while let [first, rest @ ..] = words {
        let mut phrases = long_phrases(first, game, lexicon);
        match phrases.find(|phrase| phrase.opens(words)) {
            Some(phrase) => {
                parts.push(Part::Phrase(phrase));
                words = &words[phrase.words.len()..];
            }
            None => {
                loose.push(first.clone());
                words = rest;
            }
        }
    }

    while let Some(phrase) = scattered_phrase(&loose, game, lexicon) {
        loose.retain(|word| !phrase.words.contains(&word.text));
        parts.push(Part::Phrase(phrase));
    }

    for word in loose {
        let phrases = lexicon.phrases_from(&word);
        let single = phrases.iter().find(|phrase| phrase.words.len() == 1);
        match single {
            Some(phrase) if phrase.has_meaning(game) => parts.push(Part::Phrase(phrase)),
            _ if word.form == Form::Bar => {}
            _ => parts.push(Part::Word(word)),
        }
    }
    parts
}

fn long_phrases<'a>(
    first: &Word,
    game: Game,
    lexicon: &'a Lexicon,
) -> impl Iterator<Item = &'a Phrase> + use<'a> {
    let phrases = lexicon.phrases_from(first).iter();
    phrases.filter(move |phrase| phrase.words.len() > 1 && phrase.has_meaning(game))
}

/// The longest phrase whose words are all there, though not together.
fn scattered_phrase<'a>(loose: &[Word], game: Game, lexicon: &'a Lexicon) -> Option<&'a Phrase> {
    let is_there = |wanted: &CompactString| loose.iter().any(|word| word.text == *wanted);
    let phrases = loose
        .iter()
        .flat_map(|word| long_phrases(word, game, lexicon));
    phrases
        .filter(|phrase| phrase.words.iter().all(is_there) && may_scatter(phrase, game, lexicon))
        .max_by_key(|phrase| phrase.words.len())
}

/// `ex`, a Pokemon and a number each mean something alone: `deoxys ex` is not of EX Deoxys.
fn may_scatter(phrase: &Phrase, game: Game, lexicon: &Lexicon) -> bool {
    for text in &phrase.words {
        let word = Word {
            text: text.clone(),
            form: Form::Plain,
        };
        let alone = lexicon
            .phrases_from(&word)
            .iter()
            .find(|own| own.words.len() == 1);
        let sense = alone.and_then(|own| own.sense(game));
        if word.is_digits() || matches!(sense, Some(Sense::Species(_) | Sense::NamePart(_))) {
            return false;
        }
    }
    true
}
