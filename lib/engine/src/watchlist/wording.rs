//! Turns the cells that describe a card into the words of a search.
//!
//! Every word of a search must be on the card. The user's own words are kept. An export's are
//! sifted, since an app adds some that no label has, and leaves unsaid what is usual.

use market::text;

use super::{grading, marks, set_cell::SetCell};

/// What an app calls a card with no special finish.
const NO_FINISH: [&str; 3] = ["normal", "regular", "standard"];
const FOIL: [&str; 3] = ["holo", "holofoil", "foil"];

/// Any but the name may be empty.
pub struct CardCells<'a> {
    pub is_export: bool,
    pub name: &'a str,
    pub set: &'a str,
    pub number: &'a str,
    pub year: &'a str,
    pub game: &'a str,
    pub language: &'a str,
    /// The edition, the finish and the variety.
    pub variants: [&'a str; 3],
    /// TCGplayer's sellers have the printing and the language here.
    pub condition: &'a str,
    pub is_autographed: bool,
    pub tier: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
enum Game {
    Pokemon,
    OnePiece,
    Other,
}

/// The parts of a search, in the order in which they are written.
struct Wording {
    game: Game,
    set: SetCell,
    name: String,
    number: String,
    marks: Vec<String>,
    is_japanese_promo: bool,
}

impl CardCells<'_> {
    pub fn words(&self) -> String {
        let number = bare_number(self.number);
        let set = self.set_cell(&number);
        let mut wording = Wording {
            game: self.game(&set),
            marks: marks::variants_in(&set.rest),
            set,
            name: self.name.into(),
            number,
            is_japanese_promo: false,
        };
        let mut languages = marks::languages_in(self.language);
        if languages.is_empty() && !self.language.is_empty() {
            languages.push(self.language.into());
        }
        languages.extend(marks::languages_in(&wording.set.rest));
        // Alone, a condition may be spelt like a language's code.
        if self.condition.contains(' ') {
            languages.extend(marks::languages_in(self.condition));
        }
        wording.is_japanese_promo = text::fold(self.set).contains("promo")
            && text::fold(&format!("{} {} {}", self.set, self.language, self.game))
                .contains("japan");

        let mut remarks = Vec::new();
        if self.is_export {
            remarks = wording.take_remarks();
        }
        remarks.extend(self.variants.map(String::from));
        remarks.push(marks::printing_in(self.condition));
        if self.is_autographed {
            remarks.push("auto".into());
        }
        for remark in remarks {
            let named = marks::languages_in(&remark);
            if !named.is_empty() && marks::words_of(&remark).len() == 1 {
                languages.extend(named);
            } else {
                wording.add_remark(&remark, self.is_export);
            }
        }
        wording.drop_implied_marks();

        if self.is_export && wording.game != Game::Other {
            if languages.is_empty() {
                languages.extend(self.unsaid_language(&wording.set).map(String::from));
            }
            wording.add_usual_marks(languages.iter().any(|language| language == "english"));
        }
        wording.marks.extend(languages);
        wording.marks.push(self.tier.into());
        wording.write(self.year)
    }

    fn set_cell(&self, number: &str) -> SetCell {
        let set = SetCell::read(self.set);
        // `XY Promos` is a Japanese set's name, but only an English promo has a number like `XY17`.
        let is_promos = text::fold(&set.name).contains("promo");
        if is_promos && !set.may_be_english() && number.starts_with(char::is_alphabetic) {
            return SetCell::unknown("Pokemon promo");
        }
        set
    }

    fn game(&self, set: &SetCell) -> Game {
        let franchise = set.franchise().unwrap_or_default();
        let named = text::key(&format!("{} {franchise} {}", self.game, self.set));
        if named.contains("onepiece") {
            Game::OnePiece
        } else if named.contains("pokemon") || marks::names_a_pokemon(self.name) {
            Game::Pokemon
        } else {
            Game::Other
        }
    }

    /// An app names a language unless it is the set's own. Without one, a cheap Japanese copy
    /// would meet an English card's limit.
    fn unsaid_language(&self, set: &SetCell) -> Option<&'static str> {
        if text::key(self.game).contains("japan") {
            return Some("japanese");
        }
        let is_in_set_name = !marks::languages_in(&set.name).is_empty();
        if is_in_set_name || !set.may_be_english() {
            return None;
        }
        Some("english")
    }
}

impl Wording {
    /// Cuts an export's name down to the card's own, and returns what was in brackets or after a
    /// dash. A number among those only repeats the number's column.
    fn take_remarks(&mut self) -> Vec<String> {
        let mut own = Vec::new();
        let mut remarks = Vec::new();
        let written = std::mem::take(&mut self.name);
        for piece in written.split_inclusive(['(', '[', ')', ']']) {
            match piece.strip_suffix([')', ']']) {
                Some(remark) => remarks.push(remark.trim()),
                None => own.push(piece.trim_end_matches(['(', '[']).trim()),
            }
        }
        own.retain(|piece| !piece.is_empty());
        // A word processor makes a long dash of the one before the number.
        let own = own.join(" ").replace(['–', '—'], "-");
        self.name = match own.rsplit_once(" - ") {
            Some((name, number)) if is_number(number) => {
                remarks.push(number);
                name.into()
            }
            _ => own.clone(),
        };

        let mut worded = Vec::new();
        for remark in remarks {
            if !is_number(remark) || !marks::variants_in(remark).is_empty() {
                worded.push(remark.to_string());
            } else if self.number.is_empty() && !self.name.contains('#') {
                self.number = bare_number(remark);
            }
        }
        worded
    }

    fn add_remark(&mut self, remark: &str, is_export: bool) {
        let remark = text::fold(remark);
        let is_no_finish = NO_FINISH.contains(&remark.as_str());
        if is_no_finish || FOIL.contains(&remark.as_str()) {
            // Only a Pokemon card's label tells one finish from another.
            if self.game == Game::Pokemon {
                self.marks.push("holo".into());
            }
            return;
        }
        // A Pokemon card's rarity, and the product that it came in, are on one label and not the
        // next.
        let has_number = !self.number.is_empty() || self.name.contains('#');
        let may_say_too_much = has_number || !marks::is_understood(&remark);
        if is_export && self.game == Game::Pokemon && may_say_too_much {
            self.marks.extend(marks::variants_in(&remark));
            if text::has_words(&remark, "unlimited") {
                self.marks.push("unlimited".into());
            }
            // A Japanese promo's number says all. Elsewhere the worth may be that of a variant.
            if !self.is_japanese_promo {
                self.marks.extend(marks::unknown_words_in(&remark));
            }
        } else if !remark.is_empty() {
            self.marks.push(remark);
        }
    }

    /// Labels name only the rarer of two marks that go together.
    fn drop_implied_marks(&mut self) {
        let implied = [
            ("shadowless", "unlimited"),
            ("1st edition", "shadowless"),
            ("manga", "alternate art"),
        ];
        for (rarer, commoner) in implied {
            if self.says(rarer) {
                self.marks.retain(|mark| mark != commoner);
            }
        }
    }

    /// An app's row that names no variant is for the usual card, and has that card's worth.
    fn add_usual_marks(&mut self, is_english: bool) {
        match self.game {
            Game::Pokemon => {
                // Many Japanese sets are all 1st Edition, which apps then leave out.
                let names_edition = ["1st", "first edition", "shadowless", "unlimited"];
                if is_english && !names_edition.iter().any(|edition| self.says(edition)) {
                    self.marks.push("unlimited".into());
                }
                let names_finish = ["holo", "holofoil", "foil", "nonholo", "reverse"];
                if !names_finish.iter().any(|finish| self.says(finish)) {
                    self.marks.push("holo".into());
                }
            }
            // An alternate art has the same number as the usual card.
            Game::OnePiece if self.marks.is_empty() && self.set.franchise().is_some() => {
                self.marks.push("plain".into());
            }
            Game::OnePiece | Game::Other => {}
        }
    }

    fn says(&self, phrase: &str) -> bool {
        let all = format!("{} {} {}", self.set.name, self.name, self.marks.join(" "));
        text::has_words(&text::fold(&all), phrase)
    }

    /// The set comes first, or `Rayquaza ex Deoxys` would be read as the set EX Deoxys.
    fn write(self, year: &str) -> String {
        let mut parts = Vec::new();
        // A known set says more than a year, on which labels differ.
        if self.set.franchise().is_none() {
            // A season, such as `1996-97`, goes by its first year.
            parts.push(year.chars().take_while(char::is_ascii_digit).collect());
        }
        parts.push(self.set.name);
        parts.push(grading::with_grade_as_minimum(&self.name));
        if !self.number.is_empty() {
            parts.push(format!("#{}", self.number));
        }
        for mark in self.marks {
            if !parts.contains(&mark) {
                parts.push(mark);
            }
        }
        parts.retain(|part| !part.is_empty());
        parts.join(" ")
    }
}

/// `4`, `201/165`, `SWSH133` or `OP05-060`, but not `1st` or a year.
fn is_number(word: &str) -> bool {
    let is_year = word.len() == 4 && word.parse::<u16>().is_ok();
    let is_ordinal = ["st", "nd", "rd", "th"]
        .iter()
        .any(|end| word.ends_with(end));
    word.contains(|c: char| c.is_ascii_digit()) && !word.contains(' ') && !is_year && !is_ordinal
}

/// Without what people and spreadsheets put around a number: `No. 4`, `#4`, `="004"`, `4.0`.
fn bare_number(cell: &str) -> String {
    let number = cell.trim_start_matches("No.").trim_end_matches(".0");
    number.replace([' ', '#', '=', '"', '\''], "")
}
