//! Values that are allowed, but are probably slips.

use cards::{GRADERS, Lexicon, nearest};
use market::text;

use super::Rule;
use crate::values::Name;

/// Collector Crypt's categories that no title names.
const OTHER_CATEGORIES: [&str; 14] = [
    "Azuki",
    "Boxing & MMA",
    "Collectible Card Games",
    "DC",
    "Gundam",
    "Hat",
    "Marvel",
    "Moonbirds",
    "Multisport",
    "Nobody Sausage",
    "Non-Sport",
    "T-Shirt",
    "Vibes",
    "Watch",
];

impl Rule {
    /// An unknown grader or franchise is no error, since the market may have gained one.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for name in self.grader.as_deref().unwrap_or_default() {
            warnings.extend(warn_if_unknown("grader", name, &GRADERS));
        }
        for name in self.franchise.as_deref().unwrap_or_default() {
            let known = Lexicon::in_use()
                .franchises()
                .iter()
                .map(|name| name.as_str());
            let known: Vec<_> = known.chain(OTHER_CATEGORIES).collect();
            warnings.extend(warn_if_unknown("franchise", name, &known));
        }
        warnings
    }
}

fn warn_if_unknown(key: &str, name: &Name, known: &[&str]) -> Option<String> {
    if known.iter().any(|known| text::key(known) == **name) {
        return None;
    }
    let advice = match nearest(name, known.iter().copied()) {
        Some(nearest) => format!("did you mean {nearest:?}?"),
        None => format!("the known ones are {}", known.join(", ")),
    };
    let typed = text::quote_unless_secret(name.typed());
    Some(format!(
        "the {key} {typed} is not known, so it may never match: {advice}"
    ))
}
