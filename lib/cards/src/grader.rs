//! The companies that grade cards.

use market::text;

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
    /// In the form of [`text::key`].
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

/// The grader's own page for a certificate. Nothing for a grader that has none, or a number that
/// could change where the link leads.
pub fn certificate_url(grader: &str, number: &str) -> Option<String> {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || character == '-';
    if number.is_empty() || number.len() > 24 || !number.chars().all(is_plain) {
        return None;
    }
    Some(match text::key(grader).as_str() {
        "psa" | "psadna" => format!("https://www.psacard.com/cert/{number}"),
        "cgc" => format!("https://www.cgccards.com/certlookup/{number}/"),
        "beckett" => {
            format!("https://www.beckett.com/grading/card-lookup?item_type=BGS&item_id={number}")
        }
        "sgc" => format!("https://www.gosgc.com/cert-code-lookup?cert_code={number}"),
        "tag" => format!("https://my.taggrading.com/card/{number}"),
        _ => return None,
    })
}
