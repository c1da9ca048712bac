//! Words a slab's title in one of the ways that real titles are worded, slips included.

use rand::{RngExt, rngs::StdRng};

use super::{grades::Grade, pick, printings::Printing};

#[derive(Clone, Copy)]
enum Order {
    /// `1999 #5 Gengar-Holo 1st Edition PSA 9 Fossil Pokemon`
    NameFirst,
    /// `1999 #5 GENGAR-HOLO PSA 9 POKEMON FOSSIL | 1ST EDITION`
    VarietyLast,
    /// `1999 #5 FOSSIL 1ST EDITION HOLO GENGAR PSA 9 POKEMON`
    SetFirst,
    /// `1999 #5 Gengar PSA 9 Pokemon | Fossil - 1st Edition - Holo`
    SetAfterBar,
    /// `1999 Gengar #5 PSA 9 Pokemon Fossil 1st Edition`
    NumberAfterName,
    /// `1999 #5 Gengar 1st Edition PSA 9 Fossil - English`
    LanguageLast,
}

/// The commonest come twice.
const ORDERS: [Order; 8] = [
    Order::NameFirst,
    Order::NameFirst,
    Order::VarietyLast,
    Order::VarietyLast,
    Order::SetFirst,
    Order::SetAfterBar,
    Order::NumberAfterName,
    Order::LanguageLast,
];

/// What one slab's label says.
pub(super) struct Wording {
    pub year: u16,
    pub number: &'static str,
    pub set: &'static str,
    printing: &'static Printing,
    finish: Option<&'static str>,
    order: Order,
}

impl Wording {
    pub fn random(rng: &mut StdRng, printing: &'static Printing) -> Self {
        let set = printing.set;
        let mut wording = Self {
            year: set.year,
            number: printing.number,
            set: pick(rng, &set.names),
            printing,
            finish: printing.finish,
            order: pick(rng, &ORDERS),
        };
        if matches!(wording.order, Order::SetAfterBar | Order::LanguageLast) {
            wording.set = set.names[0];
        }
        if rng.random_ratio(1, 40) {
            wording.year += 1;
        }
        if rng.random_ratio(1, 3) {
            wording.number = wording.number.trim_start_matches(set.number_prefix);
        }
        if rng.random_ratio(1, 4) {
            wording.number = wording.number.trim_start_matches('0');
        }
        if rng.random_ratio(1, 4) {
            wording.finish = None;
        }
        wording
    }

    pub fn title(&self, variant: Option<&str>, grade: Grade) -> String {
        let year = self.year;
        let number = self.number;
        let set = self.set;
        let name = self.printing.name;
        let franchise = self.printing.set.franchise;
        let language = self.printing.set.language;
        let grade = grade.in_title;
        let finish = self.finish.unwrap_or_default();
        let variant = variant.unwrap_or_default();
        let foreign = if language == "English" { "" } else { language };
        let subject = match self.finish {
            Some("Holo") => format!("{name}-Holo"),
            Some(finish) => format!("{finish}/{name}"),
            None => name.to_owned(),
        };

        let title = match self.order {
            Order::NameFirst => {
                format!("{year} #{number} {subject} {variant} {grade} {foreign} {set} {franchise}")
            }
            Order::VarietyLast => {
                let start =
                    format!("{year} #{number} {subject} {grade} {franchise} {foreign} {set}");
                joined(&[start.as_str(), variant], " | ").to_uppercase()
            }
            Order::SetFirst => {
                let start = format!("{year} #{number} {foreign} {set} {variant} {finish}");
                format!("{start} {name} {grade} {franchise}").to_uppercase()
            }
            Order::SetAfterBar => {
                let remarks = joined(&[set, variant, finish, foreign], " - ");
                format!("{year} #{number} {name} {grade} {franchise} | {remarks}")
            }
            Order::NumberAfterName => {
                format!("{year} {name} #{number} {grade} {franchise} {foreign} {set} {variant}")
            }
            Order::LanguageLast => {
                format!("{year} #{number} {name} {variant} {grade} {set} - {language}")
            }
        };
        let words: Vec<&str> = title.split_whitespace().collect();
        words.join(" ")
    }
}

/// Leaves out the empty parts.
fn joined(parts: &[&str], separator: &str) -> String {
    let mut parts = parts.to_vec();
    parts.retain(|part| !part.is_empty());
    parts.join(separator)
}
