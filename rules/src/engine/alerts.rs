//! Runs the rules on one card, and remembers what has been said so that it is said once.

use market::{Address, Alert, AlertData, AlertId, AlertKind, Alerted, Card, Listing, time::Timestamp};

use super::{Turn, listings};
use crate::{Rule, Subject};

impl Turn<'_> {
    pub(super) fn evaluate(&mut self) {
        for index in 0..self.state.listings.len() {
            let listing = &self.state.listings[index];
            if listing.is_open() {
                self.evaluate_ask(index);
            } else if listings::announce_at(listing).is_some_and(|due| due <= self.now) {
                self.evaluate_removal(index);
            }
        }
    }

    fn evaluate_ask(&mut self, index: usize) {
        let (card, listing) = (&self.state.card, &mut self.state.listings[index]);
        let Some(price) = listing.price else { return };
        for rule in self.rules.matching(AlertKind::Listing, &Subject::of_listing(self.mint, card, listing)) {
            match listing.alerted.iter_mut().find(|alerted| alerted.rule == rule.id) {
                Some(alerted) if price.dropped_from(alerted.price, rule.realert_drop()) => alerted.price = price,
                Some(_) => continue,
                None => listing.alerted.push(Alerted { rule: rule.id.clone(), price }),
            }
            let mut alert = listing_alert(rule, self.mint, card, listing, self.now, &[]);
            alert.data.standing = listing.standing || self.context.rules_since > Some(listing.received_at);
            self.output.alerts.push(alert);
        }
    }

    fn evaluate_removal(&mut self, index: usize) {
        let (card, listing) = (&self.state.card, &mut self.state.listings[index]);
        let matching = self.rules.matching(AlertKind::Removal, &Subject::of_listing(self.mint, card, listing));
        let Some(mut removal) = listing.removal.take() else { return };
        for rule in matching {
            if !removal.alerted.contains(&rule.id) {
                removal.alerted.push(rule.id.clone());
                let mut alert =
                    listing_alert(rule, self.mint, card, listing, self.now, removal.reason.name().as_bytes());
                alert.data.previous_price_usdc = alert.data.price_usdc.take();
                alert.data.reason = Some(removal.reason);
                self.output.alerts.push(alert);
            }
        }
        removal.pending = false;
        listing.removal = Some(removal);
    }
}

fn listing_alert(rule: &Rule, mint: Address, card: &Card, listing: &Listing, now: Timestamp, detail: &[u8]) -> Alert {
    let Listing { seller, generation, price, .. } = *listing;
    let about = AlertData::about(&rule.id, mint, card, listing.source);
    let ratio = price.zip(about.insured_value_usdc).and_then(|(price, value)| price.percent_of(value));
    Alert {
        id: AlertId { rule: &rule.id, mint, seller, generation, price, detail }.hash(),
        kind: rule.kind(),
        created_at: now,
        data: AlertData {
            seller,
            price_usdc: price,
            previous_price_usdc: listing.previous_price,
            price_to_insured_pct: ratio.map(market::Percent::rounded),
            changed_at: Some(listing.changed_at),
            ..about
        },
    }
}
