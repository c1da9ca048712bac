//! The rules on a listing: `listing`, `removal`, and the listed half of `trade_match`. Each is said
//! once.

use market::{
    Alert, AlertData, AlertId, AlertKind, Alerted, Availability, Band, BidData, Listing, Offer,
    Percent, Usdc,
};

use super::{CardUpdate, swaps};
use crate::{Rule, Subject};

/// Whether a rule has yet to alert on this listing, or the price has dropped far enough since it
/// did.
fn is_news(rule: &Rule, listing: &Listing, price: Usdc) -> bool {
    let alerted = listing
        .alerted
        .iter()
        .find(|alerted| alerted.rule == rule.id);
    alerted.is_none_or(|alerted| price.dropped_from(alerted.price, rule.realert_drop()))
}

pub(super) fn remember(memory: &mut Vec<Alerted>, alerted: Alerted) {
    match memory
        .iter_mut()
        .find(|earlier| earlier.rule == alerted.rule)
    {
        Some(earlier) => *earlier = alerted,
        None => memory.push(alerted),
    }
}

impl CardUpdate<'_> {
    pub(super) fn evaluate_ask(&mut self, index: usize) {
        let (rules, context, listing) = (self.rules, self.context, &self.state.listings[index]);
        let Some(price) = listing.price else { return };
        let subject =
            Subject::of_listing(self.mint, &self.state.card, listing).with_book(self.state);
        let mut due: Vec<_> = rules
            .matching(AlertKind::Listing, &subject)
            .into_iter()
            .map(|rule| (rule, None))
            .collect();
        // What was already up is ranked against the whole book, and arrives with its band.
        if !context.bands.is_empty() && !self.is_standing(listing.standing, listing.received_at) {
            for rule in rules.matching(AlertKind::TradeMatch, &subject) {
                let gaps = context
                    .bands
                    .iter()
                    .filter(|band| band.target.rule == rule.id)
                    .filter_map(|band| {
                        let closeness = rule.closeness(
                            &band.target,
                            band.value,
                            self.mint,
                            self.state,
                            &context.wallets,
                        )?;
                        band.cutoff
                            .is_none_or(|cutoff| closeness < cutoff)
                            .then_some((closeness, band))
                    });
                due.extend(
                    gaps.min_by_key(|(closeness, _)| *closeness)
                        .map(|(_, band)| (rule, Some(band))),
                );
            }
        }
        due.retain(|(rule, _)| is_news(rule, listing, price));
        if !due.is_empty() && self.doubts(listing) {
            self.wanted.seller = listing.seller;
            self.is_live_waiting |= !self.is_standing(listing.standing, listing.received_at);
            return;
        }
        due.into_iter()
            .for_each(|(rule, band)| self.alert_on_ask(index, rule, band));
    }

    /// The card was among the closest when the band was drawn. It alerts if it is still in the
    /// band.
    pub(super) fn alert_among_closest(&mut self, band: &Band) {
        let Some(rule) = self.rules.get(&band.target.rule) else {
            return;
        };
        let Some(index) = self.state.listings.iter().position(Listing::is_open) else {
            return;
        };
        let listing = &self.state.listings[index];
        if rule
            .closeness(
                &band.target,
                band.value,
                self.mint,
                self.state,
                &self.context.wallets,
            )
            .is_some()
            && rule.matches(&Subject::of_listing(self.mint, &self.state.card, listing))
            && listing
                .price
                .is_some_and(|price| is_news(rule, listing, price))
        {
            self.alert_on_ask(index, rule, Some(band));
            self.output
                .alerts
                .last_mut()
                .into_iter()
                .for_each(|alert| alert.data.standing = true);
        }
    }

    fn alert_on_ask(&mut self, index: usize, rule: &Rule, band: Option<&Band>) {
        let listing = &self.state.listings[index];
        let Some(price) = listing.price else { return };
        let mut alert = self.listing_alert(rule, listing, None, "");
        alert.data.bid = self.state.best_bid().map(|bid| self.bid_data(&bid.offer));
        alert.data.trade_match = band.and_then(|band| {
            swaps::match_data(
                Availability::Listed,
                &self.state.card,
                &band.target,
                band.value,
                listing.seller,
            )
        });
        self.output.alerts.push(alert);
        remember(
            &mut self.state.listings[index].alerted,
            Alerted {
                rule: rule.id.clone(),
                price,
                bid: None,
            },
        );
    }

    pub(super) fn evaluate_removal(&mut self, index: usize) {
        let (rules, listing) = (self.rules, &self.state.listings[index]);
        let Some(mut removal) = listing.removal.clone() else {
            return;
        };
        for rule in rules.matching(
            AlertKind::Removal,
            &Subject::of_listing(self.mint, &self.state.card, listing),
        ) {
            if !removal.alerted.contains(&rule.id) {
                removal.alerted.push(rule.id.clone());
                let mut alert = self.listing_alert(rule, listing, None, "removed");
                let data = &mut alert.data;
                (data.previous_price_usdc, data.standing) = (data.price_usdc.take(), false);
                (data.reason, data.sale_price_usdc) = (Some(removal.reason), removal.sale_price);
                self.output.alerts.push(alert);
            }
        }
        removal.pending = false;
        self.state.listings[index].removal = Some(removal);
    }

    pub(super) fn bid_data(&self, offer: &Offer) -> Box<BidData> {
        Box::new(BidData::new(offer, &self.state.card, self.context.fee))
    }

    pub(super) fn listing_alert(
        &self,
        rule: &Rule,
        listing: &Listing,
        offer: Option<&Offer>,
        detail: &str,
    ) -> Alert {
        let Listing {
            seller,
            generation,
            price,
            ..
        } = *listing;
        let about = AlertData::about(&rule.id, self.mint, &self.state.card, listing.source);
        let ratio = price
            .zip(about.insured_value_usdc)
            .and_then(|(price, value)| price.percent_of(value));
        Alert {
            id: AlertId {
                rule: &rule.id,
                mint: Some(self.mint),
                seller,
                generation,
                price,
                offer,
                detail,
            }
            .hash(),
            kind: rule.kind(),
            created_at: self.now,
            data: AlertData {
                seller,
                price_usdc: price,
                previous_price_usdc: listing.previous_price,
                price_to_insured_pct: ratio.map(Percent::rounded),
                bid: offer.map(|offer| self.bid_data(offer)),
                changed_at: Some(listing.changed_at),
                standing: self.is_standing(listing.standing, listing.received_at),
                ..about
            },
        }
    }
}
