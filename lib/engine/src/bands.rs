//! The value bands of `trade_match` rules, drawn over the whole book.
//!
//! A *target* is a value or a card for which a rule seeks matches. Its *band* holds the listed
//! cards that are closest to it in value.

use std::collections::{BTreeMap, HashMap};

use market::{
    Address, AlertKind, Availability, Band, BandUpdate, Card, CardState, Closeness, Event, Percent,
    Target, Usdc,
};

use crate::{Rule, RuleSet, Situation};

const DEFAULT_TOLERANCE: Percent = Percent::whole(20);
const DEFAULT_CLOSEST: u8 = 3;
/// Every band is on every partition and costs a call to GrailSwap, so their number is bounded.
pub const MAX_TARGETS: usize = 1_000;

/// How far a card's value is from `target`, if it is within the tolerance.
pub fn value_gap(card: &Card, target: Usdc, tolerance: Percent) -> Option<Usdc> {
    let gap = card.trade_value()?.abs_diff(target);
    gap.is_at_most(tolerance, target).then_some(gap)
}

/// How close a card is to a value, if someone else has listed it and it is within the tolerance.
pub fn listed_closeness(
    state: &CardState,
    target: Usdc,
    tolerance: Percent,
    wallets: &[Address],
) -> Option<Closeness> {
    if state.is_users(wallets) {
        return None;
    }
    Some((
        value_gap(&state.card, target, tolerance)?,
        state.ask_price()?,
    ))
}

impl Rule {
    pub fn seeks(&self, availability: Availability) -> bool {
        self.kind() == AlertKind::TradeMatch
            && self
                .availability
                .is_none_or(|wanted| wanted == availability)
    }

    pub fn tolerance(&self) -> Percent {
        self.value_tolerance_pct.unwrap_or(DEFAULT_TOLERANCE)
    }

    pub fn closest(&self) -> usize {
        self.closest.unwrap_or(DEFAULT_CLOSEST).into()
    }

    /// How close a listed card is to one of the rule's targets, which is worth `value`.
    pub(crate) fn closeness(
        &self,
        target: &Target,
        value: Usdc,
        mint: Address,
        state: &CardState,
        wallets: &[Address],
    ) -> Option<Closeness> {
        if !self.seeks(Availability::Listed) || target.mint == Some(mint) {
            return None;
        }
        listed_closeness(state, value, self.tolerance(), wallets)
    }

    /// What a target is worth: the rule's own figure, or the value of the target's card.
    pub fn target_value(
        &self,
        target: &Target,
        value_of: impl Fn(Address) -> Option<Usdc>,
    ) -> Option<Usdc> {
        match target.mint {
            Some(mint) => value_of(mint),
            None => self.value_usdc,
        }
    }

    fn targets(&self, held: &[Address]) -> Vec<Target> {
        let mut mints: Vec<_> = self
            .mint
            .as_deref()
            .unwrap_or_default()
            .iter()
            .copied()
            .map(Some)
            .collect();
        if self.needs_holdings() {
            mints.extend(held.iter().copied().map(Some));
        }
        if self.value_usdc.is_some() {
            mints.push(None);
        }
        mints
            .into_iter()
            .map(|mint| Target {
                rule: self.id.clone(),
                mint,
            })
            .collect()
    }
}

impl RuleSet {
    /// Each target of each `trade_match` rule. `held` are the user's cards.
    pub fn targets(&self, held: &[Address]) -> impl Iterator<Item = (&Rule, Target)> {
        let rules = self
            .rules()
            .iter()
            .filter(|rule| rule.kind() == AlertKind::TradeMatch);
        rules.flat_map(move |rule| {
            rule.targets(held)
                .into_iter()
                .map(move |target| (rule, target))
        })
    }

    /// The cards that rules name as targets.
    pub fn target_mints(&self) -> Vec<Address> {
        self.targets(&[])
            .take(MAX_TARGETS)
            .filter_map(|(_, target)| target.mint)
            .collect()
    }
}

/// Draws the band of each target over `book`. `catalogue` has the target cards that it lacks.
pub fn draw_bands(
    rules: &RuleSet,
    book: &[Situation<'_>],
    catalogue: &HashMap<Address, Card>,
) -> Vec<Band> {
    if !rules.has(AlertKind::TradeMatch) {
        return Vec::new();
    }
    let states: BTreeMap<_, _> = book.iter().map(|card| (card.mint, card.state)).collect();
    let held: Vec<_> = states
        .iter()
        .filter(|(_, state)| state.is_held())
        .map(|(mint, _)| *mint)
        .collect();
    let value_of = |mint: Address| {
        let in_book = states.get(&mint).and_then(|state| state.card.trade_value());
        in_book.or_else(|| catalogue.get(&mint)?.trade_value())
    };
    let targets = rules
        .targets(&held)
        .filter(|(rule, _)| rule.seeks(Availability::Listed));
    let targets: Vec<_> = targets.take(MAX_TARGETS).collect();

    let mut bands = Vec::new();
    for of_one_rule in targets.chunk_by(|(a, _), (b, _)| a.id == b.id) {
        let (rule, _) = of_one_rule[0];
        let eligible: Vec<_> = book
            .iter()
            .copied()
            .filter(|card| is_eligible(rule, *card))
            .collect();
        for (_, target) in of_one_rule {
            if let Some(value) = rule.target_value(target, value_of) {
                bands.push(draw_band(rule, target, value, &eligible));
            }
        }
    }
    bands
}

/// Whether a card would match the rule, if it were among the closest.
fn is_eligible(rule: &Rule, card: Situation<'_>) -> bool {
    let Some(listing) = card.state.best_ask() else {
        return false;
    };
    let candidate = card.candidate(AlertKind::TradeMatch, Some(listing), None);
    listing.proven_at.is_some() && rule.conditions_hold(&candidate.subject)
}

fn draw_band(rule: &Rule, target: &Target, value: Usdc, eligible: &[Situation<'_>]) -> Band {
    let mut ranked = Vec::new();
    for &Situation {
        mint,
        state,
        context,
        ..
    } in eligible
    {
        if let Some(closeness) = rule.closeness(target, value, mint, state, &context.wallets) {
            ranked.push((closeness, mint));
        }
    }
    ranked.sort_unstable();
    ranked.truncate(rule.closest());
    let cutoff = ranked
        .get(rule.closest() - 1)
        .map(|(closeness, _)| *closeness);
    let closest = ranked.into_iter().map(|(_, mint)| mint).collect();
    Band {
        target: target.clone(),
        value,
        cutoff,
        closest,
    }
}

/// The events that take an engine from the bands that it has to the ones that it should have.
pub fn band_changes(before: &[Band], after: &[Band]) -> Vec<Event> {
    let mut earlier: BTreeMap<_, _> = before.iter().map(|band| (&band.target, band)).collect();
    let mut changed = Vec::new();
    for band in after {
        if earlier.remove(&band.target) != Some(band) {
            let mut band = band.clone();
            let closest = std::mem::take(&mut band.closest);
            changed.push(BandUpdate::Set { band, closest });
        }
    }
    let dropped = earlier.into_keys().cloned().map(BandUpdate::Dropped);
    dropped
        .chain(changed)
        .map(|update| Event::Band(Box::new(update)))
        .collect()
}
