//! Why a rule does or does not match a card, for a person.

use compact_str::CompactString;
use market::{Address, AlertKind, CardState, Listing, time::Timestamp};
use serde::Serialize;

use crate::{Context, Finding, Rule, Subject, crossing};

#[derive(Debug, Serialize)]
pub struct Verdict {
    pub rule: CompactString,
    pub matches: bool,
    /// What decides, beyond the conditions.
    pub reason: Option<String>,
    pub findings: Vec<Finding>,
}

impl Rule {
    pub fn judge(&self, mint: Address, state: &CardState, context: &Context, now: Timestamp) -> Verdict {
        let listing = state.best_ask().or_else(|| state.listings.iter().max_by_key(|listing| listing.changed_at));
        let is_listed = listing.is_some_and(Listing::is_open);
        let bid = match self.kind() {
            AlertKind::Arbitrage => {
                state.best_ask().and_then(|listing| crossing(state, listing, &context.wallets, now))
            }
            _ => state.best_bid().filter(|bid| !context.wallets.contains(&bid.offer.bidder)),
        };
        let mut subject = match listing.filter(|_| self.kind() != AlertKind::Bid) {
            Some(listing) => Subject::of_listing(mint, &state.card, listing).with_book(state),
            None => Subject::of_card(mint, state),
        };
        if let Some(bid) = bid {
            subject = subject.with_bid(&bid.offer, context.fee);
        }
        let mut bands = context
            .bands
            .iter()
            .filter(|band| band.target.rule == self.id)
            .map(|band| band.value)
            .chain(self.value_usdc);
        let obstacle = match self.kind() {
            AlertKind::Listing | AlertKind::Arbitrage if !is_listed => Some("the card is not listed"),
            AlertKind::Removal if is_listed || listing.is_none() => Some("the listing has not been removed"),
            AlertKind::Bid | AlertKind::Arbitrage if bid.is_none() => {
                Some("the card has no funded bid that could be taken")
            }
            AlertKind::Arbitrage if subject.profit().is_none() => {
                Some("the best funded bid, after the fee, is not above the ask")
            }
            AlertKind::TradeMatch if !bands.any(|value| self.gap(value, &state.card).is_some()) => {
                Some("its value is in no band that a run has drawn for the rule")
            }
            AlertKind::Proposal => Some("the rule is about proposals"),
            _ => None,
        };
        let findings = self.explain(&subject);
        let matches = obstacle.is_none() && findings.iter().all(|finding| finding.holds);
        let alerted = listing.and_then(|listing| listing.alerted.iter().find(|alerted| alerted.rule == self.id));
        let remark = match alerted {
            Some(alerted) => {
                Some(format!("alerted at ${} and again after a drop of {}%", alerted.price, self.realert_drop()))
            }
            None => (self.kind() == AlertKind::TradeMatch)
                .then(|| format!("it alerts if it is among the {} closest", self.closest())),
        };
        Verdict {
            rule: self.id.clone(),
            matches,
            reason: obstacle.map(String::from).or(remark.filter(|_| matches)),
            findings,
        }
    }
}
