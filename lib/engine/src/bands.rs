//! The value bands of `trade_match` rules, drawn over the whole book. Pure, like the engine.

use std::collections::BTreeMap;

use market::{
    Address, AlertKind, Availability, Band, BandUpdate, Card, CardState, Closeness, Event, Percent,
    Target, Usdc,
};

use crate::{Rule, RuleSet, Subject};

const DEFAULT_TOLERANCE: Percent = Percent::whole(20);
const DEFAULT_CLOSEST: u8 = 3;
/// Every band is on every partition and costs a call to GrailSwap, so their number is bounded.
pub const MAX_TARGETS: usize = 1_000;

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

    /// How far a card's value is from `target`, if it is within the tolerance.
    pub fn gap(&self, target: Usdc, card: &Card) -> Option<Usdc> {
        Some(card.trade_value()?.abs_diff(target))
            .filter(|gap| gap.is_at_most(self.tolerance(), target))
    }

    /// How close a card is to a target, if it is listed by someone else and in the band.
    pub(crate) fn closeness(
        &self,
        target: &Target,
        value: Usdc,
        mint: Address,
        state: &CardState,
        wallets: &[Address],
    ) -> Option<Closeness> {
        let ask = state
            .best_ask()
            .filter(|ask| ask.seller.is_none_or(|seller| !wallets.contains(&seller)))?;
        let is_sought =
            self.seeks(Availability::Listed) && target.mint != Some(mint) && !state.is_held();
        Some((self.gap(value, &state.card)?, ask.price?)).filter(|_| is_sought)
    }

    fn targets(&self, held: &[Address]) -> Vec<Target> {
        let cards = self
            .mint
            .as_deref()
            .unwrap_or_default()
            .iter()
            .chain(held.iter().filter(|_| self.held == Some(true)));
        let mints = cards
            .copied()
            .map(Some)
            .chain(self.value_usdc.map(|_| None));
        mints
            .map(|mint| Target {
                rule: self.id.clone(),
                mint,
            })
            .collect()
    }
}

impl RuleSet {
    /// Each target of each `trade_match` rule, with the value that the rule states for it.
    pub fn targets(&self, held: &[Address]) -> impl Iterator<Item = (&Rule, Target, Option<Usdc>)> {
        let rules = self
            .rules()
            .iter()
            .filter(|rule| rule.kind() == AlertKind::TradeMatch);
        rules.flat_map(move |rule| {
            rule.targets(held)
                .into_iter()
                .map(move |target| (rule, target, rule.value_usdc))
        })
    }
}

/// Remembers the bands that it has announced, so that only changes go on the log.
#[derive(Default)]
pub struct Bands(BTreeMap<Target, Option<BandUpdate>>);

impl Bands {
    /// Starts from the bands that the engines hold.
    pub fn resuming(bands: Vec<Band>) -> Self {
        Self(bands.into_iter().map(|band| (band.target, None)).collect())
    }

    /// `value_of` values a target card that is not in the book.
    pub fn redraw<'a>(
        &mut self,
        rules: &RuleSet,
        wallets: &[Address],
        book: impl Iterator<Item = (Address, &'a CardState)>,
        value_of: impl Fn(Address) -> Option<Usdc>,
    ) -> Vec<Event> {
        let book: BTreeMap<_, _> = book.collect();
        let held: Vec<_> = book
            .iter()
            .filter(|(_, state)| state.is_held())
            .map(|(mint, _)| *mint)
            .collect();
        let (mut before, mut updates) = (std::mem::take(&mut self.0), Vec::new());
        let mut passing: (Option<&str>, Vec<(Address, &CardState)>) = (None, Vec::new());
        let targets = rules
            .targets(&held)
            .filter(|(rule, ..)| rule.seeks(Availability::Listed));
        for (rule, target, stated) in targets.take(MAX_TARGETS) {
            let of_card = |mint| {
                book.get(&mint)
                    .and_then(|state| state.card.trade_value())
                    .or_else(|| value_of(mint))
            };
            let Some(value) = target.mint.map_or(stated, of_card) else {
                continue;
            };
            if passing.0 != Some(&rule.id) {
                let is_proven =
                    |state: &CardState| state.best_ask().is_some_and(|ask| ask.proven_at.is_some());
                let passes = |(mint, state): &(Address, &CardState)| {
                    is_proven(state) && rule.matches(&Subject::of_card(*mint, state))
                };
                passing = (
                    Some(&rule.id),
                    book.iter()
                        .map(|(mint, state)| (*mint, *state))
                        .filter(passes)
                        .collect(),
                );
            }
            let rank = |&(mint, state): &(Address, &CardState)| {
                Some((rule.closeness(&target, value, mint, state, wallets)?, mint))
            };
            let mut ranked: Vec<_> = passing.1.iter().filter_map(rank).collect();
            ranked.sort_unstable();
            ranked.truncate(rule.closest());
            let cutoff = ranked
                .get(rule.closest() - 1)
                .map(|(closeness, _)| *closeness);
            let closest = ranked.into_iter().map(|(_, mint)| mint).collect();
            let update = BandUpdate::Set {
                band: Band {
                    target: target.clone(),
                    value,
                    cutoff,
                },
                closest,
            };
            if before.remove(&target).flatten().as_ref() != Some(&update) {
                updates.push(update.clone());
            }
            self.0.insert(target, Some(update));
        }
        let dropped = before.into_keys().map(BandUpdate::Dropped);
        dropped
            .chain(updates)
            .map(|update| Event::Band(Box::new(update)))
            .collect()
    }
}
