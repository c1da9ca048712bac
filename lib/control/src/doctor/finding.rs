//! What a check found.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "CheckStatus")]
pub enum Status {
    Ok,
    /// Nothing came by that could be compared.
    Unseen,
    Warning,
    Failed,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CheckFinding")]
pub struct Finding {
    pub subject: String,
    pub status: Status,
    pub detail: String,
    /// What the user can do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_step: Option<String>,
    /// What did not fit, for a report: public data, or the shape of a reply.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub evidence: Value,
}

impl Finding {
    pub(super) fn new(subject: &str, status: Status, detail: impl Display) -> Self {
        Self {
            subject: subject.into(),
            status,
            detail: detail.to_string(),
            next_step: None,
            evidence: Value::Null,
        }
    }

    pub(super) fn ok(subject: &str, detail: impl Display) -> Self {
        Self::new(subject, Status::Ok, detail)
    }

    pub(super) fn unseen(subject: &str, detail: impl Display) -> Self {
        Self::new(subject, Status::Unseen, detail)
    }

    pub(super) fn warning(subject: &str, detail: impl Display) -> Self {
        Self::new(subject, Status::Warning, detail)
    }

    pub(super) fn failed(subject: &str, detail: impl Display) -> Self {
        Self::new(subject, Status::Failed, detail)
    }

    pub(super) fn with_next_step(mut self, next_step: impl Display) -> Self {
        self.next_step = Some(next_step.to_string());
        self
    }

    pub(super) fn with_evidence(mut self, evidence: impl Serialize) -> Self {
        self.evidence = serde_json::json!(evidence);
        self
    }
}

/// The findings on one source, and the asks and bids that it showed.
#[derive(Default)]
pub(super) struct Sample {
    pub findings: Vec<Finding>,
    pub orders: Vec<market::Observation>,
}

/// Which of the keys whose names we had to infer are missing from all of a service's samples.
pub(super) struct InferredKeys<'a, T> {
    samples: &'a [T],
    missing: Vec<&'static str>,
}

impl<'a, T> InferredKeys<'a, T> {
    pub fn among(samples: &'a [T]) -> Self {
        Self {
            samples,
            missing: Vec::new(),
        }
    }

    pub fn look_for(mut self, key: &'static str, is_in: impl Fn(&T) -> bool) -> Self {
        if !self.samples.iter().any(is_in) {
            self.missing.push(key);
        }
        self
    }

    /// `noun` is what the samples are, in the plural.
    pub fn finding(self, subject: &str, noun: &str) -> Finding {
        let count = self.samples.len();
        if count == 0 {
            Finding::unseen(
                subject,
                format!("it answers, but sent no {noun} to compare"),
            )
        } else if self.missing.is_empty() {
            Finding::ok(
                subject,
                format!("{count} {noun} have every key that is inferred"),
            )
        } else {
            let missing = self.missing.join(", ");
            let detail = format!("none of {count} {noun} has {missing} under the inferred key");
            Finding::warning(subject, detail)
        }
    }
}
