//! Why a rule does or does not match a card, for a person.

use compact_str::CompactString;
use market::{Address, AlertKind};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Finding, Rule, Situation, matching::Candidate};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Verdict {
    pub rule: CompactString,
    pub matches: bool,
    /// What decides, beyond the conditions.
    pub reason: Option<String>,
    pub findings: Vec<Finding>,
}

impl Situation<'_> {
    /// The verdict on whatever the rule matches, or else on the card's best offer to it.
    pub fn judge(self, rule: &Rule) -> Verdict {
        let candidates = self.candidates(rule.kind());
        let matching = candidates.iter().find(|candidate| candidate.matches(rule));
        verdict(rule, matching.unwrap_or(&candidates[0]))
    }

    /// The verdict with one wallet's bid in place of the best.
    pub fn judge_with_bid(self, rule: &Rule, bidder: Address) -> Verdict {
        let bid = self.state.bids.get(bidder);
        verdict(
            rule,
            &self.candidate(rule.kind(), self.state.latest_listing(), bid),
        )
    }
}

fn verdict(rule: &Rule, candidate: &Candidate<'_>) -> Verdict {
    let matches = candidate.matches(rule);
    let reason = if matches {
        earlier_alert(rule, candidate)
    } else {
        candidate
            .obstacle_to(rule)
            .map(|obstacle| obstacle.to_string())
    };
    Verdict {
        rule: rule.id.clone(),
        matches,
        reason,
        findings: rule.explain(&candidate.subject),
    }
}

/// Why a match may raise no new alert.
fn earlier_alert(rule: &Rule, candidate: &Candidate<'_>) -> Option<String> {
    let (memory, change) = match rule.kind() {
        AlertKind::Bid => (&candidate.bid?.alerted, "rise"),
        _ => (&candidate.listing?.alerted, "drop"),
    };
    let price = memory.get(&rule.id)?.price;
    Some(format!(
        "alerted at ${price} and again after a {change} of {}%",
        rule.realert_drop()
    ))
}
