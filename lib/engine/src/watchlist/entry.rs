//! What one row asks for, and the rule that says so.

use std::fmt;

use cards::{Lexicon, Query};
use market::{Address, Grade, Percent, Usdc, text};

use super::Problem;

/// What became of a row.
pub(super) enum Outcome {
    Wanted(Entry),
    LeftOut(LeftOut),
}

#[derive(Debug, Default)]
pub struct Entry {
    pub line: usize,
    /// The rule's `card`.
    pub words: Option<String>,
    pub mint: Option<Address>,
    /// Any of these will do, and with none, any grader.
    pub graders: Vec<String>,
    pub min_grade: Option<Grade>,
    pub limit: Option<Usdc>,
    pub max_insured_pct: Option<Percent>,
}

/// A row that makes no rule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LeftOut {
    pub line: usize,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    Totals,
    Heading,
    /// An export's row with no worth, whose rule would alert at any price.
    NoWorth,
}

impl Outcome {
    pub fn left_out(line: usize, reason: Reason) -> Self {
        Self::LeftOut(LeftOut { line, reason })
    }
}

impl Entry {
    pub fn has_limit(&self) -> bool {
        self.limit.is_some() || self.max_insured_pct.is_some()
    }

    /// Refuses one whose rule would match every card, or would hold what a terminal obeys.
    pub(super) fn checked(self) -> Result<Self, Problem> {
        for written in self.words.iter().chain(&self.graders) {
            if written.contains(text::steers) {
                return Err(Problem::ControlCharacter(written.clone()));
            }
        }
        let names_card = match &self.words {
            Some(words) => !Query::parse(words, Lexicon::in_use()).is_empty(),
            None => self.mint.is_some(),
        };
        if !names_card {
            return Err(Problem::NoCard);
        }
        Ok(self)
    }

    /// Rounds down, so that a limit is never above the share.
    pub(super) fn scale_limit(&mut self, pct: u16) {
        if let Some(limit) = &mut self.limit {
            let micro = u128::from(limit.micro()) * u128::from(pct) / 100;
            *limit = Usdc::from_micro(micro.try_into().unwrap_or(u64::MAX));
        }
    }

    /// A `[[rule]]` table, and a blank line.
    pub(super) fn to_rule(&self, id: &str) -> String {
        let mut keys: Vec<(&str, toml::Value)> = vec![("id", id.into())];
        if let Some(words) = &self.words {
            keys.push(("card", words.as_str().into()));
        }
        if let Some(mint) = &self.mint {
            keys.push(("mint", mint.to_string().into()));
        }
        match self.graders.as_slice() {
            [] => {}
            [grader] => keys.push(("grader", grader.as_str().into())),
            graders => keys.push(("grader", graders.to_vec().into())),
        }
        if let Some(grade) = self.min_grade {
            keys.push(("min_grade", grade.to_string().into()));
        }
        if let Some(limit) = self.limit {
            keys.push(("max_price_usdc", limit.to_string().into()));
        }
        if let Some(pct) = self.max_insured_pct {
            keys.push(("max_price_to_insured_pct", pct.to_string().into()));
        }

        let mut rule = String::from("[[rule]]\n");
        for (key, value) in keys {
            rule += &format!("{key} = {value}\n");
        }
        rule + "\n"
    }
}

/// How it was understood: `name Charizard, grader PSA, grade 9 or better, up to $400.00`.
impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        if let Some(words) = &self.words {
            parts.push(Query::parse(words, Lexicon::in_use()).to_string());
        }
        if let Some(mint) = &self.mint {
            parts.push(format!("mint {mint}"));
        }
        if !self.graders.is_empty() {
            parts.push(format!("grader {}", self.graders.join(" or ")));
        }
        if let Some(grade) = self.min_grade {
            parts.push(format!("grade {grade} or better"));
        }
        if let Some(limit) = self.limit {
            parts.push(format!("up to ${limit}"));
        }
        if let Some(pct) = self.max_insured_pct {
            parts.push(format!("up to {pct}% of its insured value"));
        }
        if !self.has_limit() {
            parts.push("at any price".into());
        }
        f.write_str(&parts.join(", "))
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.reason {
            Reason::Totals => "it is a row of totals",
            Reason::Heading => "it is a heading",
            Reason::NoWorth => "it has no worth to take as its limit. Fill one in",
        };
        write!(f, "line {}: left out, since {why}", self.line)
    }
}
