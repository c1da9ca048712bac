//! Grades and certificates, as the graders write them.

use rand::{RngExt, rngs::StdRng};

#[derive(Clone, Copy)]
pub(super) struct Grade {
    pub grader: &'static str,
    pub label: &'static str,
    pub in_title: &'static str,
    /// A card's value at this grade, as a multiple of its value at PSA 10.
    pub worth: f64,
}

pub(super) const PSA_10: Grade = Grade::new("PSA", "GEM-MT 10", "PSA 10", 1.0);

pub(super) const GRADES: [Grade; 9] = [
    PSA_10,
    PSA_10,
    // Some real rows have this slip.
    Grade::new("PSA", "GEM-2MT 10", "PSA 10", 1.0),
    Grade::new("PSA", "MINT 9", "PSA 9", 0.5),
    Grade::new("PSA", "NM-MT 8", "PSA 8", 0.3),
    Grade::new("CGC", "PRISTINE 10", "CGC 10 Pristine", 1.3),
    Grade::new("CGC", "NM/MINT+ 8.5", "CGC 8.5", 0.3),
    Grade::new("Beckett", "9.5-GEM MINT", "BGS 9.5", 0.8),
    Grade::new("Beckett", "10-Pristine Black Label", "BGS 10", 3.0),
];

impl Grade {
    const fn new(
        grader: &'static str,
        label: &'static str,
        in_title: &'static str,
        worth: f64,
    ) -> Self {
        Self {
            grader,
            label,
            in_title,
            worth,
        }
    }

    pub fn random_certificate(self, rng: &mut StdRng) -> String {
        let number: u32 = rng.random_range(1_000_000..100_000_000);
        match self.grader {
            "PSA" => format!("{number:08}"),
            "CGC" => format!("60{number:08}"),
            _ => format!("{number:010}"),
        }
    }
}
