//! Which cards are copies of one another, so that their sales can be compared.

use crate::{Card, text};

const GRADERS: [&str; 7] = ["psa", "cgc", "bgs", "beckett", "sgc", "tag", "ars"];

impl Card {
    /// The same for two copies of one card at one grade. Nothing for a card that is ungraded or has
    /// no title.
    pub fn identity(&self) -> Option<String> {
        let title = text::fold(self.name.as_deref()?);
        let grade = self.grade_number()?;
        let grader = text::key(self.grader.as_deref()?);
        let set = text::key(self.set.as_deref().unwrap_or_default());

        let mut words: Vec<_> = title.split_whitespace().collect();
        // What follows the grade spells out the set, in more ways than the set's own field does.
        if self.set.is_some()
            && let Some(grade_at) = words.windows(2).position(is_grader_and_grade)
        {
            words.truncate(grade_at);
        }
        let name = text::key(&words.join(" "));

        Some(format!(
            "{:?}|{set}|{:?}|{name}|{:?}|{:?}|{grader}|{grade}|{:?}",
            self.year(),
            self.number(),
            self.language(),
            self.editions(),
            self.grade_tier()
        ))
    }
}

fn is_grader_and_grade(pair: &[&str]) -> bool {
    GRADERS.contains(&pair[0]) && pair[1].starts_with(|c: char| c.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_does_not_split_a_card_and_a_grade_or_an_edition_does() {
        let identity = |name: &str, grader: &str, grade: &str| {
            Card {
                name: Some(name.into()),
                set: Some("Jungle".into()),
                grader: Some(grader.into()),
                grade: Some(grade.into()),
                ..Card::default()
            }
            .identity()
            .unwrap()
        };
        let plain = identity(
            "1999 #3 Flareon-Holo BGS 9 Jungle Pokemon",
            "Beckett",
            "9-Mint",
        );
        assert_eq!(
            plain,
            identity("1999 #3 FLAREON HOLO BGS 9 POKEMON JUNGLE", "BGS", "9")
        );
        assert_ne!(
            plain,
            identity("1999 #3 Flareon-Holo BGS 9 Jungle 1st Edition", "BGS", "9")
        );
        assert_ne!(
            plain,
            identity("1999 #3 Flareon-Holo BGS 9.5 Jungle", "BGS", "9.5")
        );
    }
}
