//! Reads who graded a card and how: `PSA 9.0`, `Graded 9`, `9,5`, `CGC 10 Pristine`, `Ungraded`.

use cards::{GRADERS, Lexicon, Query};
use market::{Grade, GradeTier, UNGRADED, text};

use super::Problem;

/// The words of a cell that asks for no grade, such as a raw card's condition.
const NO_GRADE_WORDS: &str = "ungraded raw not graded authentic auth loose new sealed item only \
                              gem near mint nm mt m lightly moderately heavily light played lp \
                              mp hp pl damaged dmg excellent ex very good vg gd fair poor or";

#[derive(Default)]
pub struct Grading {
    pub graders: Vec<String>,
    pub grade: Option<Grade>,
    tier: Option<GradeTier>,
}

impl Grading {
    pub fn of_grade_cell(cell: &str) -> Result<Self, Problem> {
        // PriceCharting reuses the names of a video game's conditions.
        let cell = match text::key(cell).as_str() {
            "manualonly" => "PSA 10",
            "boxonly" => "9.5",
            "beckett10black" | "bgs10black" => "BGS 10 Black Label",
            _ => cell,
        };
        let mut grading = Self {
            tier: GradeTier::named_in(cell),
            ..Self::default()
        };
        let mut has_unknown_word = false;
        for word in split(cell) {
            if let Some(grader) = grader_named(&word) {
                grading.graders.push(grader.into());
            } else if !word.starts_with(|c: char| c.is_ascii_digit()) {
                has_unknown_word |= !NO_GRADE_WORDS.split(' ').any(|known| known == word);
            } else if grading.grade.is_none() {
                let grade = word.replace(',', ".").parse::<Grade>();
                grading.grade = Some(grade.map_err(|_| Problem::NotAGrade(cell.into()))?);
            }
        }
        if has_unknown_word && grading.grade.is_none() && grading.tier.is_none() {
            return Err(Problem::NotAGrade(cell.into()));
        }
        Ok(grading)
    }

    /// The grader's own column wins over one that the grade's cell names.
    pub fn add_grader_cell(&mut self, cell: &str) {
        if let Some(grader) = grader_named(cell) {
            self.graders = vec![grader.into()];
            return;
        }
        match Self::of_grade_cell(cell) {
            Ok(named) if named.graders.is_empty() => {}
            Ok(named) => {
                self.graders = named.graders;
                self.grade = self.grade.or(named.grade);
            }
            // A company that we do not know may still be on the market's cards.
            Err(_) => self.graders = vec![cell.into()],
        }
    }

    /// A condition allows any grade, unless it is one: `PSA 9`.
    pub fn add_condition_cell(&mut self, cell: &str) {
        if let Ok(named) = Self::of_grade_cell(cell)
            && !named.graders.is_empty()
            && self.graders.is_empty()
            && self.grade.is_none()
        {
            *self = named;
        }
    }

    /// The words for a 10 that is worth more than a plain 10.
    pub fn tier_words(&self) -> &'static str {
        match self.tier {
            None => "",
            Some(GradeTier::BlackLabel) => "black label",
            Some(GradeTier::Perfect) => "perfect",
            // Every Beckett 10 is Pristine.
            Some(GradeTier::Pristine) if self.graders == ["Beckett"] => "",
            Some(GradeTier::Pristine) => "pristine",
        }
    }
}

/// `Mew PSA 9` becomes `Mew PSA 9+`, since a search for `PSA 9` leaves out a 10.
pub fn with_grade_as_minimum(card: &str) -> String {
    let pointed = card.replace(",5", ".5");
    let query = Query::parse(&pointed, Lexicon::in_use());
    let Some(grade) = query.min_grade() else {
        return card.into();
    };
    let mut words: Vec<String> = pointed.split(' ').map(String::from).collect();
    let names_grader = |word: &String| split(word).iter().any(|part| grader_named(part).is_some());
    let is_grade = |word: &String| {
        let read = Grading::of_grade_cell(word);
        !word.contains(['#', '/']) && read.is_ok_and(|read| read.grade == Some(grade))
    };
    // The card's own number may be the same, so the one after the grader comes first.
    let grader_at = words.iter().rposition(names_grader).unwrap_or(0);
    let mut places = (grader_at..words.len()).chain(0..grader_at);
    if let Some(at) = places.find(|&at| is_grade(&words[at]))
        && !words[at].contains('+')
        && let Some(last_digit) = words[at].rfind(|c: char| c.is_ascii_digit())
    {
        words[at].insert(last_digit + 1, '+');
    }
    words.join(" ")
}

/// As the market spells it. `Ungraded` names none, since it allows any.
fn grader_named(name: &str) -> Option<&'static str> {
    let key = text::key(name);
    GRADERS
        .into_iter()
        .find(|&grader| grader != UNGRADED && text::key(grader) == key)
}

/// Words and numbers in lower case. `PSA9.5` is two.
fn split(cell: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in text::fold(cell).chars() {
        if character.is_ascii_digit() && spaced.ends_with(char::is_alphabetic) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    spaced
        .split(|c: char| !c.is_alphanumeric() && c != '.' && c != ',')
        .map(|word| word.trim_matches(['.', ',']).to_string())
        .filter(|word| !word.is_empty())
        .collect()
}
