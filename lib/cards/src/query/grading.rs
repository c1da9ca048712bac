//! Takes the grader and the grade out of a search: `psa 9`, `bgs9.5`, `cgc 9+`, `grade 8`.

use market::Grade;

use super::term::Term;
use crate::{
    Lexicon,
    game::Game,
    grader::GraderWord,
    lexicon::no_sets,
    sense::Sense,
    words::{Form, Word},
};

/// Away from its grader, a lower number is more likely the card's.
const LOWEST_LOOSE_GRADE: u8 = 7;

pub fn take(words: &mut Vec<Word>, lexicon: &Lexicon) -> Vec<Term> {
    split_glued(words);
    let mut terms = Vec::new();
    if let Some(at) = words
        .iter()
        .position(|word| matches!(&*word.text, "grade" | "graded"))
        && let Some(grade) = words.get(at + 1).and_then(grade_term)
    {
        words.drain(at..at + 2);
        terms.push(grade);
    }
    take_grader(words, lexicon, &mut terms);
    // `9.5` and `9+` can be nothing else.
    words.retain(|word| match grade_term(word) {
        Some(grade) if !word.is_digits() => {
            terms.push(grade);
            false
        }
        _ => true,
    });
    take_grade_words(words, &mut terms);
    terms
}

/// `or better` makes a grade the lowest, and `gem mint` is one if there is no other.
fn take_grade_words(words: &mut Vec<Word>, terms: &mut Vec<Term>) {
    let find = |words: &[Word], first: &str, seconds: &[&str]| {
        let is_it = |pair: &[Word]| pair[0].text == first && seconds.contains(&&*pair[1].text);
        words.windows(2).position(is_it)
    };
    if let Some(at) = find(words, "or", &["better", "higher", "above"]) {
        words.drain(at..at + 2);
        for term in terms.iter_mut() {
            if let Term::Grade(grade) = *term {
                *term = Term::MinGrade(grade);
            }
        }
    }
    let has_grade = terms
        .iter()
        .any(|term| matches!(term, Term::Grade(_) | Term::MinGrade(_)));
    if !has_grade && find(words, "gem", &["mint", "mt"]).is_some() {
        // That is Beckett's Gem Mint. The others' is a 10.
        terms.extend("9.5".parse().ok().map(Term::MinGrade));
    }
}

/// `psa10` is two words.
fn split_glued(words: &mut Vec<Word>) {
    for at in (0..words.len()).rev() {
        let text = words[at].text.clone();
        let Some(digit_at) = text.find(|character: char| character.is_ascii_digit()) else {
            continue;
        };
        let (grader, grade) = text.split_at(digit_at);
        if GraderWord::of(grader).is_some() {
            words[at].text = grader.into();
            let grade = Word {
                text: grade.into(),
                form: Form::Plain,
            };
            words.insert(at + 1, grade);
        }
    }
}

fn take_grader(words: &mut Vec<Word>, lexicon: &Lexicon, terms: &mut Vec<Term>) {
    // In `ace psa 10` the grader is PSA, and `ace 10` alone is Portgas D. Ace's number.
    let graders = words
        .iter()
        .enumerate()
        .filter(|(_, word)| word.text != "ace");
    let graders = graders.filter_map(|(at, word)| Some((at, GraderWord::of(&word.text)?)));
    let Some((at, grader)) = graders.min_by_key(|(_, grader)| grader.needs_grade) else {
        return;
    };
    let mut grade_at = following_grade(&words[at + 1..], lexicon).map(|offset| at + 1 + offset);
    if grade_at.is_none() {
        if grader.needs_grade {
            return;
        }
        let has_grade = words
            .iter()
            .any(|word| !word.is_digits() && grade_term(word).is_some());
        if terms.is_empty() && !has_grade {
            grade_at = words.iter().position(is_loose_grade);
        }
    }
    terms.push(Term::Grader(grader.key));
    terms.extend(grade_at.and_then(|grade_at| grade_term(&words[grade_at])));
    for taken in [grade_at.max(Some(at)), grade_at.min(Some(at))]
        .into_iter()
        .flatten()
    {
        words.remove(taken);
    }
}

/// Where the grade is in the words after a grader. `gem mint` or `pristine` may come between.
fn following_grade(words: &[Word], lexicon: &Lexicon) -> Option<usize> {
    let mut at = 0;
    for piece in lexicon.scan(words, Game::Other, no_sets) {
        if !matches!(piece.sense, Some(Sense::Filler | Sense::Tier(_))) {
            return grade_term(&piece.words[0]).map(|_| at);
        }
        at += piece.words.len();
    }
    None
}

fn is_loose_grade(word: &Word) -> bool {
    let is_high = |grade: u8| (LOWEST_LOOSE_GRADE..=10).contains(&grade);
    word.is_digits() && !word.text.starts_with('0') && word.text.parse().is_ok_and(is_high)
}

fn grade_term(word: &Word) -> Option<Term> {
    if word.form != Form::Plain || !word.text.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    match word.text.strip_suffix('+') {
        Some(least) => least.parse::<Grade>().ok().map(Term::MinGrade),
        None => word.text.parse::<Grade>().ok().map(Term::Grade),
    }
}
