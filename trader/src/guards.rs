//! Whether a trade would pass, and whether a person must say yes. Nothing here does I/O or reads a
//! clock.
//!
//! To add a guard, write a function that says why a trade must not be made, and name it in
//! [`GUARDS`].

use std::time::Duration;

use engine::{Situation, Verdict};
use market::{BidObstacle, Intent, Operation, Origin, Percent, Trade, Usdc, time};
use serde::Serialize;

use crate::{
    facts::{Facts, Occasion},
    settings::Mode,
};

/// A flip takes two transactions, and the bid must outlast both.
const FLIP_VALIDITY: Duration = Duration::from_mins(5);

/// Says why a trade must not be made, or nothing if it has no objection.
type Guard = fn(&Trade, &Facts<'_>) -> Option<String>;

/// In order. A skipped trade gives the first objection as its reason.
const GUARDS: &[Guard] = &[
    value_has_not_sunk,
    trading_is_not_halted,
    market_is_not_paused,
    card_is_not_bought_twice,
    listing_is_still_up,
    listing_is_not_users_own,
    card_may_be_sold,
    sale_clears_floors,
    rule_still_matches,
    value_is_fresh_for_sale,
    bid_can_be_taken,
    ask_is_within_price,
    caps_cover_every_leg,
];

#[derive(Debug, Default, Serialize)]
pub struct Assessment {
    /// Why it cannot be made.
    pub obstacles: Vec<String>,
    /// Why it waits for a person.
    pub approval_reason: Option<String>,
    /// Whether a leg is above the mandate's threshold, so that the signer's admin must approve
    /// too.
    pub needs_signer_admin: bool,
}

pub(crate) fn assess(trade: &Trade, facts: &Facts<'_>) -> Assessment {
    let obstacles = GUARDS.iter().filter_map(|guard| guard(trade, facts));
    Assessment {
        obstacles: obstacles.collect(),
        approval_reason: approval_reason(trade, facts),
        needs_signer_admin: trade
            .intents()
            .any(|leg| facts.caps.needs_signer_admin(&leg)),
    }
}

/// A buy with no rule to run again must still not go ahead on a value that its buyer never saw.
fn value_has_not_sunk(trade: &Trade, facts: &Facts<'_>) -> Option<String> {
    if trade.rule.is_some() || !trade.is_purchase() {
        return None;
    }
    let shown = trade.insured_value_usdc?;
    let value = match facts.occasion {
        // GrailSwap's figure counts even if it is zero.
        Occasion::AfterBuild { .. } => facts.state.card.insured_usdc?,
        _ => facts.state.card.value()?,
    };
    if value < shown && value < trade.intent.price_usdc {
        return Some("the insured value has fallen below the price".into());
    }
    None
}

fn trading_is_not_halted(_: &Trade, facts: &Facts<'_>) -> Option<String> {
    facts.halt.as_ref().map(halt_message)
}

pub(crate) fn halt_message(halt: &store::Halt) -> String {
    format!("trading is halted: {}", halt.reason)
}

fn market_is_not_paused(_: &Trade, facts: &Facts<'_>) -> Option<String> {
    if facts.context.market_paused {
        return Some("Collector Crypt has paused its market".into());
    }
    None
}

/// A person may know that the card has left the wallet since. On paper it never does.
fn card_is_not_bought_twice(trade: &Trade, facts: &Facts<'_>) -> Option<String> {
    let ledger_decides = facts.settings.mode == Mode::Paper || trade.origin == Origin::Rule;
    if trade.is_purchase() && facts.cost.is_some() && ledger_decides {
        return Some("we have already bought this card".into());
    }
    None
}

/// A new owner's listing is another deal, whose transaction the signer would take for a forgery.
fn listing_is_still_up(trade: &Trade, facts: &Facts<'_>) -> Option<String> {
    // A listing that the book has never heard of is for GrailSwap to find.
    if !trade.is_purchase() || facts.state.listings.is_empty() {
        return None;
    }
    let is_up = facts
        .state
        .best_ask()
        .is_some_and(|ask| match (ask.seller, trade.intent.party) {
            (Some(seller), Some(party)) => seller == party,
            _ => true,
        });
    if !is_up {
        return Some("the listing is gone".into());
    }
    None
}

/// Buying from oneself only pays the market's fee.
fn listing_is_not_users_own(trade: &Trade, facts: &Facts<'_>) -> Option<String> {
    if !trade.is_purchase() {
        return None;
    }
    let ask = facts.state.best_ask();
    let seller = trade.intent.party.or(ask.and_then(|ask| ask.seller));
    let is_users = match seller {
        Some(seller) => facts.context.wallets.contains(&seller),
        None => ask.is_some() && facts.state.is_held(),
    };
    if is_users {
        return Some("the listing is your own".into());
    }
    None
}

/// What the card will have cost by the time that it is sold, if we bought it.
fn cost_at_sale(trade: &Trade, facts: &Facts<'_>) -> Option<Usdc> {
    if trade.is_purchase() {
        Some(trade.intent.price_usdc)
    } else {
        facts.cost
    }
}

fn card_may_be_sold(trade: &Trade, facts: &Facts<'_>) -> Option<String> {
    let sale = trade.sale()?;
    if cost_at_sale(trade, facts).is_none() && !facts.settings.sellable.contains(&sale.mint) {
        return Some(
            "we did not buy this card, and it is not in `sellable` under [trading]".into(),
        );
    }
    None
}

/// Caps count a sale's bid and not its card, so only this stops a good card going for little.
fn sale_clears_floors(trade: &Trade, facts: &Facts<'_>) -> Option<String> {
    let sale = trade.sale()?;
    let Some(value) = facts.state.card.value() else {
        return Some("the card's insured value is unknown".into());
    };
    let Some(fee) = facts.context.fee else {
        return Some("the market's fee is unknown: enable [solana]".into());
    };
    let net = fee.net_of(sale.price_usdc);
    let settings = facts.settings;
    if !net.is_at_least(settings.min_sale_pct_of_insured, value) {
        return Some(below_floor(
            net,
            settings.min_sale_pct_of_insured,
            "insured value",
            value,
        ));
    }
    if let Some(cost) = cost_at_sale(trade, facts)
        && !net.is_at_least(settings.min_sale_pct_of_cost, cost)
    {
        return Some(below_floor(
            net,
            settings.min_sale_pct_of_cost,
            "cost",
            cost,
        ));
    }
    None
}

fn below_floor(net: Usdc, share: Percent, what: &str, whole: Usdc) -> String {
    format!("${net} after the fee is below {share}% of the card's {what}, ${whole}")
}

/// Runs the trade's rule again, at the price that the trade would pay and on the bid that it takes.
fn rule_still_matches(trade: &Trade, facts: &Facts<'_>) -> Option<String> {
    // The second leg of a trade answers to the floors, and not to the rule of the first.
    if trade.is_follow_up() {
        return None;
    }
    let id = trade.rule.as_ref()?;
    let Some(rule) = facts.rule.as_ref().filter(|rule| rule.action.is_some()) else {
        return Some(format!("rule {id} no longer trades"));
    };

    let mut state = facts.state.clone();
    if trade.is_purchase() {
        let price = match facts.occasion {
            Occasion::AfterBuild { price } => price,
            _ => trade.intent.price_usdc,
        };
        for listing in &mut state.listings {
            if listing.is_open() {
                listing.price = Some(price);
            }
        }
    }
    let situation = Situation {
        mint: trade.intent.mint,
        state: &state,
        context: &facts.context,
        now: facts.now,
    };
    let verdict = match trade.sale().and_then(|sale| sale.party) {
        Some(bidder) => situation.judge_with_bid(rule, bidder),
        None => situation.judge(rule),
    };
    if verdict.matches {
        return None;
    }
    Some(format!("rule {id} no longer matches: {}", why_not(verdict)))
}

fn why_not(verdict: Verdict) -> String {
    match verdict.findings.iter().find(|finding| !finding.holds) {
        Some(finding) => format!(
            "{} is {}, found {}",
            finding.key, finding.wanted, finding.found
        ),
        None => verdict.reason.unwrap_or_default(),
    }
}

/// GrailSwap checks a purchase's value itself, and never a sale's.
fn value_is_fresh_for_sale(trade: &Trade, facts: &Facts<'_>) -> Option<String> {
    // In a preview the trader has yet to read it again, and after a build GrailSwap just has.
    let has_tried_to_read = matches!(
        facts.occasion,
        Occasion::BeforePaperTrade | Occasion::BeforeBuild
    );
    if has_tried_to_read && trade.sale().is_some() && facts.is_value_old() {
        return Some("the card's insured value is old, and could not be read again".into());
    }
    None
}

/// The trader goes by the chain alone, since the book may be behind. It also asks this guard by
/// itself when it signs.
pub(crate) fn bid_can_be_taken(trade: &Trade, facts: &Facts<'_>) -> Option<String> {
    let sale = trade.sale()?;
    if !facts.is_bid_fresh && facts.occasion != Occasion::Preview {
        return None;
    }
    let bid = sale.party.and_then(|bidder| facts.state.bids.get(bidder));
    let Some(bid) = bid.filter(|bid| !bid.closed) else {
        return Some(BidObstacle::Closed.to_string());
    };
    let offer = &bid.offer;
    if offer.price < sale.price_usdc {
        return Some(format!("the bid has dropped to ${}", offer.price));
    }
    if offer
        .funding
        .available
        .saturating_sub(owed_by_bidder(&sale, facts))
        < offer.price
    {
        return Some(BidObstacle::Unfunded.to_string());
    }
    if trade.is_purchase()
        && let Some(expiry) = offer.expires_at
        && time::between(facts.now, expiry) < FLIP_VALIDITY
    {
        return Some(format!(
            "the bid has under {} left",
            time::roughly(FLIP_VALIDITY)
        ));
    }
    let obstacle = facts
        .state
        .bid_obstacle(bid, &facts.context.wallets, facts.now)?;
    Some(obstacle.to_string())
}

/// What our other sales to the same bidder will take from the one escrow.
fn owed_by_bidder(sale: &Intent, facts: &Facts<'_>) -> Usdc {
    let legs = facts.under_way.iter().flat_map(Trade::intents);
    legs.filter(|leg| leg.operation == Operation::AcceptBid && leg.party == sale.party)
        .map(|leg| leg.price_usdc)
        .sum()
}

fn ask_is_within_price(trade: &Trade, facts: &Facts<'_>) -> Option<String> {
    if !trade.is_purchase() {
        return None;
    }
    let limit = trade.intent.price_usdc;
    match (facts.occasion, facts.state.ask_price()) {
        (_, Some(ask)) if ask <= limit => None,
        (Occasion::Preview, _) => Some("the card is not listed at or below that price".into()),
        (Occasion::BeforePaperTrade, Some(ask)) => Some(format!("the ask is now ${ask}")),
        (Occasion::BeforePaperTrade, None) => None,
        // The book may be behind, and GrailSwap reads the price itself.
        (Occasion::BeforeBuild | Occasion::AfterBuild { .. } | Occasion::BeforeSigning, _) => None,
    }
}

fn caps_cover_every_leg(trade: &Trade, facts: &Facts<'_>) -> Option<String> {
    let legs: Vec<_> = trade.intents().collect();
    let caps = facts.caps.after(&reserved_sales(facts));
    let obstacles = caps.obstacles(&legs, facts.cost, facts.now);
    if obstacles.is_empty() {
        return None;
    }
    Some(obstacles.join(", and "))
}

/// The sales that other trades still have to make. Each keeps its share of the caps.
pub(crate) fn reserved_sales(facts: &Facts<'_>) -> Vec<Intent> {
    facts
        .under_way
        .iter()
        .filter_map(|other| other.then)
        .collect()
}

/// Why a trade must wait for a person.
fn approval_reason(trade: &Trade, facts: &Facts<'_>) -> Option<String> {
    let settings = facts.settings;
    if trade.approved {
        return None;
    }
    if trade.origin == Origin::Agent {
        return Some("an agent proposed it".into());
    }
    if settings.mode == Mode::Approve {
        return Some("every trade waits for approval in this mode".into());
    }
    if trade.standing {
        return Some("it was already on the market when its rule met it".into());
    }
    if !trade.is_purchase() {
        return None;
    }
    let Some(value) = facts.state.card.value() else {
        return Some("the card's insured value is unknown".into());
    };
    let price = trade.intent.price_usdc;
    if !price.is_at_least(settings.approve_below_pct, value) {
        return Some(format!(
            "an ask under {}% of the insured value may mean that the value is wrong",
            settings.approve_below_pct
        ));
    }
    if trade.rests_on_bid && !price.is_at_most(settings.keep_at_pct, value) {
        return Some(format!(
            "if the bid goes, we keep a card at over {}% of its insured value",
            settings.keep_at_pct
        ));
    }
    None
}

#[cfg(test)]
mod agreement;
#[cfg(test)]
mod tests;
