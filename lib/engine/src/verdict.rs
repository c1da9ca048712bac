//! Why a rule does or does not match a card as it stands, for a person.

use compact_str::CompactString;
use market::{Address, AlertKind, CardState, Context, Listing, time::Timestamp};
use serde::Serialize;

use crate::{Finding, Rule, RuleSet, Subject, crossing};

#[derive(Debug, Serialize)]
pub struct Verdict {
    pub rule: CompactString,
    pub matches: bool,
    /// What decides, beyond the conditions.
    pub reason: Option<String>,
    pub findings: Vec<Finding>,
}

/// A card as the rules of one kind see it.
struct Case<'a> {
    state: &'a CardState,
    context: &'a Context,
    listing: Option<&'a Listing>,
    has_bid: bool,
    subject: Subject<'a>,
}

impl<'a> Case<'a> {
    fn new(
        kind: AlertKind,
        mint: Address,
        state: &'a CardState,
        context: &'a Context,
        now: Timestamp,
    ) -> Self {
        let listing = state.best_ask().or_else(|| {
            state
                .listings
                .iter()
                .max_by_key(|listing| listing.changed_at)
        });
        let bid = match kind {
            AlertKind::Arbitrage => state
                .best_ask()
                .and_then(|listing| crossing(state, listing, &context.wallets, now)),
            _ => state
                .best_bid()
                .filter(|bid| !context.wallets.contains(&bid.offer.bidder)),
        };
        let mut subject = match listing.filter(|_| kind != AlertKind::Bid) {
            Some(listing) => Subject::of_listing(mint, &state.card, listing).with_book(state),
            None => Subject::of_card(mint, state),
        };
        if let Some(bid) = bid {
            subject = subject.with_bid(&bid.offer, context.fee);
        }
        Self {
            state,
            context,
            listing,
            has_bid: bid.is_some(),
            subject,
        }
    }

    /// What keeps a rule from matching, whatever its conditions say.
    fn obstacle(&self, rule: &Rule) -> Option<&'static str> {
        let is_listed = self.listing.is_some_and(Listing::is_open);
        let drawn = self
            .context
            .bands
            .iter()
            .filter(|band| band.target.rule == rule.id);
        let mut bands = drawn.map(|band| band.value).chain(rule.value_usdc);
        match rule.kind() {
            AlertKind::Listing | AlertKind::Arbitrage if !is_listed => {
                Some("the card is not listed")
            }
            AlertKind::Arbitrage if self.context.market_paused => {
                Some("Collector Crypt has paused its market")
            }
            AlertKind::Removal if is_listed || self.listing.is_none() => {
                Some("the listing has not been removed")
            }
            AlertKind::Bid | AlertKind::Arbitrage if !self.has_bid => {
                Some("the card has no funded bid that could be taken")
            }
            AlertKind::Arbitrage if self.subject.profit().is_none() => {
                Some("the best funded bid, after the fee, is not above the ask")
            }
            AlertKind::TradeMatch
                if !bands.any(|value| rule.gap(value, &self.state.card).is_some()) =>
            {
                Some("its value is in no band that a run has drawn for the rule")
            }
            AlertKind::Proposal => Some("the rule is about proposals"),
            _ => None,
        }
    }
}

impl RuleSet {
    /// The rules whose [`Rule::judge`] would find a match, by way of the index.
    pub fn matching_now(
        &self,
        mint: Address,
        state: &CardState,
        context: &Context,
        now: Timestamp,
    ) -> Vec<&Rule> {
        let of_kind = |kind| {
            let case = Case::new(kind, mint, state, context, now);
            let mut found = self.matching(kind, &case.subject);
            found.retain(|rule| case.obstacle(rule).is_none());
            found
        };
        AlertKind::ALL
            .into_iter()
            .filter(|kind| self.has(*kind))
            .flat_map(of_kind)
            .collect()
    }
}

impl Rule {
    pub fn judge(
        &self,
        mint: Address,
        state: &CardState,
        context: &Context,
        now: Timestamp,
    ) -> Verdict {
        let case = Case::new(self.kind(), mint, state, context, now);
        let (obstacle, findings) = (case.obstacle(self), self.explain(&case.subject));
        let matches = obstacle.is_none() && findings.iter().all(|finding| finding.holds);
        let alerted = case.listing.and_then(|listing| {
            listing
                .alerted
                .iter()
                .find(|alerted| alerted.rule == self.id)
        });
        let remark = match alerted {
            Some(alerted) => Some(format!(
                "alerted at ${} and again after a drop of {}%",
                alerted.price,
                self.realert_drop()
            )),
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
