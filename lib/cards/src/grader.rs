//! The companies that grade cards.

/// As Collector Crypt spells them.
pub const GRADERS: [&str; 15] = [
    "PSA",
    "CGC",
    "Beckett",
    "SGC",
    "TAG",
    "ARS",
    "ACE",
    "CSG",
    "KSA",
    "PSA/DNA",
    "UDA",
    "Steiner",
    "BBCE",
    "Rare Edition",
    market::UNGRADED,
];

/// A word of a title or a search that names a grader.
#[derive(Clone, Copy)]
pub(crate) struct GraderWord {
    /// In the form of [`market::text::key`].
    pub key: &'static str,
    /// `TAG` is also in `Tag Team` and `ACE` in `Portgas D. Ace`, so they count only with a grade.
    pub needs_grade: bool,
}

impl GraderWord {
    pub fn of(word: &str) -> Option<Self> {
        let key = match word {
            "psa" => "psa",
            "cgc" => "cgc",
            "bgs" | "beckett" => "beckett",
            "sgc" => "sgc",
            "csg" => "csg",
            "ksa" => "ksa",
            "tag" => "tag",
            "ars" => "ars",
            "ace" => "ace",
            _ => return None,
        };
        let needs_grade = matches!(key, "tag" | "ars" | "ace");
        Some(Self { key, needs_grade })
    }
}
