//! The rules on a listing: `listing`, `removal`, and the listed half of `trade_match`. Each says a
//! thing once.

use market::{
    Alert, AlertId, AlertKind, Alerted, Availability, BidData, Listing, Offer, Percent, Usdc,
};

use super::{swaps, update::CardUpdate};
use crate::Rule;

/// Whether a rule has yet to alert on this listing, or the price has dropped far enough since.
fn is_news(rule: &Rule, listing: &Listing, price: Usdc) -> bool {
    match listing.alerted.get(&rule.id) {
        Some(alerted) => price.dropped_from(alerted.price, rule.realert_drop()),
        None => true,
    }
}

impl CardUpdate<'_> {
    pub(super) fn evaluate_ask(&mut self, index: usize) {
        let listing = &self.state.listings[index];
        let Some(price) = listing.price else { return };
        let situation = self.situation();

        let mut due = situation
            .candidate(AlertKind::Listing, Some(listing), None)
            .matching_rules(self.rules);
        if !self.context.bands.is_empty() {
            let candidate = situation.candidate(AlertKind::TradeMatch, Some(listing), None);
            for rule in candidate.matching_rules(self.rules) {
                // What was already up is ranked against the whole book, and arrives with its band.
                if !self.is_listing_standing(rule, listing) {
                    due.push(rule);
                }
            }
        }
        due.retain(|rule| is_news(rule, listing, price));
        if due.is_empty() {
            return;
        }
        if self.needs_owner_check(listing) {
            let is_standing = due
                .iter()
                .all(|rule| self.is_listing_standing(rule, listing));
            self.wait_for_reread(listing.seller, None, is_standing);
            return;
        }

        let mut said = Vec::new();
        for rule in due {
            let alert = self.ask_alert(rule, listing);
            self.output.alerts.push(alert);
            said.push(Alerted {
                rule: rule.id.clone(),
                price,
                bid: None,
            });
        }
        self.state.listings[index].alerted.remember(said);
    }

    /// The card was among the closest when one of the rule's bands was drawn.
    pub(super) fn alert_among_closest(&mut self, rule_id: &str) {
        let Some(rule) = self.rules.get(rule_id) else {
            return;
        };
        let Some(index) = self.state.listings.iter().position(Listing::is_open) else {
            return;
        };
        let listing = &self.state.listings[index];
        let Some(price) = listing.price else { return };
        let matches = self
            .situation()
            .candidate(AlertKind::TradeMatch, Some(listing), None)
            .matches(rule);
        if !matches || !is_news(rule, listing, price) {
            return;
        }
        let mut alert = self.ask_alert(rule, listing);
        alert.data.standing = true;
        self.output.alerts.push(alert);
        let said = Alerted {
            rule: rule.id.clone(),
            price,
            bid: None,
        };
        self.state.listings[index].alerted.remember(vec![said]);
    }

    pub(super) fn evaluate_removal(&mut self, index: usize) {
        let listing = &self.state.listings[index];
        let Some(mut removal) = listing.removal.clone() else {
            return;
        };
        let matching = self
            .situation()
            .candidate(AlertKind::Removal, Some(listing), None)
            .matching_rules(self.rules);
        let occasion = match listing.comebacks {
            0 => "removed".to_owned(),
            comebacks => format!("removed after {comebacks}"),
        };
        for rule in matching {
            if !removal.alerted.insert(rule.id.clone()) {
                continue;
            }
            let mut alert = self.listing_alert(rule, listing, None, &occasion);
            alert.data.previous_price_usdc = alert.data.price_usdc.take();
            alert.data.standing = false;
            alert.data.reason = Some(removal.reason);
            alert.data.sale_price_usdc = removal.sale_price;
            self.output.alerts.push(alert);
        }
        removal.pending = false;
        self.state.listings[index].removal = Some(removal);
    }

    pub(super) fn is_listing_standing(&self, rule: &Rule, listing: &Listing) -> bool {
        self.is_standing(rule, listing.standing, listing.received_at)
    }

    fn ask_alert(&self, rule: &Rule, listing: &Listing) -> Alert {
        let situation = self.situation();
        let mut alert = self.listing_alert(rule, listing, None, "");
        alert.data.bid = situation.best_bid().map(|bid| self.bid_data(&bid.offer));
        if rule.kind() == AlertKind::TradeMatch
            && let Some(band) = situation
                .candidate(rule.kind(), Some(listing), None)
                .closest_band(rule)
        {
            let card = &self.state.card;
            alert.data.trade_match = swaps::match_data(
                Availability::Listed,
                card,
                &band.target,
                band.value,
                listing.seller,
            );
        }
        alert
    }

    pub(super) fn bid_data(&self, offer: &Offer) -> Box<BidData> {
        Box::new(BidData::new(offer, &self.state.card, self.context.fee))
    }

    /// `occasion` tells this alert from others on the same listing at the same price.
    pub(super) fn listing_alert(
        &self,
        rule: &Rule,
        listing: &Listing,
        offer: Option<&Offer>,
        occasion: &str,
    ) -> Alert {
        let id = AlertId {
            rule: &rule.id,
            mint: Some(self.mint),
            seller: listing.seller,
            generation: listing.generation,
            price: listing.price,
            offer,
            detail: occasion,
        };
        let mut data = rule.alert_data(self.mint, &self.state.card, listing.source);
        data.venue = Some(listing.venue);
        data.seller = listing.seller;
        data.price_usdc = listing.price;
        data.previous_price_usdc = listing.previous_price;
        data.bid = offer.map(|offer| self.bid_data(offer));
        data.changed_at = Some(listing.changed_at);
        data.standing = self.is_listing_standing(rule, listing);
        if let Some(price) = listing.price
            && let Some(value) = data.insured_value_usdc
        {
            data.price_to_insured_pct = price.percent_of(value).map(Percent::rounded);
        }
        Alert {
            id: id.hash(),
            kind: rule.kind(),
            created_at: self.now,
            data,
        }
    }
}
