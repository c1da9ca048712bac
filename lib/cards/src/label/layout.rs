//! Finds a title's year, number and grade, and the runs of words between them.

use std::ops::Range;

use market::Grade;

use crate::{
    CardNumber,
    grader::GraderWord,
    words::{Form, Word, is_season},
};

pub struct Layout<'a> {
    pub year: Option<u16>,
    pub number: Option<CardNumber>,
    pub grader: Option<&'static str>,
    pub grade: Option<Grade>,
    /// The words that hold the card's name. Some titles have the set here too.
    pub subject: &'a [Word],
    /// The other runs of words, in order.
    pub context: Vec<&'a [Word]>,
}

/// The `PSA 9` of a title.
struct GradeWords {
    at: Range<usize>,
    grader: &'static str,
    grade: Option<Grade>,
}

impl<'a> Layout<'a> {
    pub fn of(title: &'a [Word]) -> Self {
        let (year, words) = take_year(title);
        let number_at = find_number(words);
        let grade = find_grade(words);

        let mut gaps = Vec::with_capacity(2);
        gaps.extend(number_at.map(|at| at..at + 1));
        gaps.extend(grade.as_ref().map(|grade| grade.at.clone()));
        gaps.sort_by_key(|gap| gap.start);
        let mut runs = Vec::with_capacity(3);
        let mut start = 0;
        for gap in gaps {
            runs.push(start..gap.start);
            start = gap.end;
        }
        runs.push(start..words.len());
        runs.retain(|run| !run.is_empty());

        let mut subject: &[Word] = &[];
        if !runs.is_empty() {
            let index = subject_among(&runs, number_at, grade.as_ref());
            subject = &words[runs.remove(index)];
        }
        let mut context: Vec<_> = runs.into_iter().map(|run| &words[run]).collect();
        if let Some(bar_at) = subject.iter().position(|word| word.form == Form::Bar) {
            context.push(&subject[bar_at..]);
            subject = &subject[..bar_at];
        }
        Self {
            year,
            number: number_at.and_then(|at| CardNumber::parse(&words[at].text)),
            grader: grade.as_ref().map(|grade| grade.grader),
            grade: grade.and_then(|grade| grade.grade),
            subject,
            context,
        }
    }
}

/// The year that opens a title, and the words after it. A season, `1996-97`, is its first year.
fn take_year(words: &[Word]) -> (Option<u16>, &[Word]) {
    let Some(year) = words.first().and_then(Word::as_year) else {
        return (None, words);
    };
    let is_season = words.get(1).is_some_and(|end| is_season(&words[0], end));
    (Some(year), &words[1 + usize::from(is_season)..])
}

/// A `#` is surer than a slash, which may belong to a print run such as `12/99`.
fn find_number(words: &[Word]) -> Option<usize> {
    let marked = words.iter().position(|word| word.text.starts_with('#'));
    marked.or_else(|| words.iter().position(|word| word.form == Form::Number))
}

/// The last grader that has a grade, or else one that has none.
fn find_grade(words: &[Word]) -> Option<GradeWords> {
    let mut bare = None;
    for (at, word) in words.iter().enumerate().rev() {
        let Some(grader) = GraderWord::of(&word.text) else {
            continue;
        };
        let grade = words.get(at + 1).and_then(|next| next.text.parse().ok());
        let found = GradeWords {
            at: at..at + 1 + usize::from(grade.is_some()),
            grader: grader.key,
            grade,
        };
        if grade.is_some() {
            return Some(found);
        }
        if !grader.needs_grade {
            bare = Some(found);
        }
    }
    bare
}

/// The name stands between the number and the grade, or else just before the number.
fn subject_among(
    runs: &[Range<usize>],
    number_at: Option<usize>,
    grade: Option<&GradeWords>,
) -> usize {
    let Some(number_at) = number_at else {
        return 0;
    };
    let after = runs.iter().position(|run| run.start == number_at + 1);
    let before = runs.iter().position(|run| run.end == number_at);
    let grade_leads = grade.is_some_and(|grade| grade.at.start < number_at);
    let chosen = if grade_leads {
        before.or(after)
    } else {
        after.or(before)
    };
    chosen.unwrap_or(0)
}
