//! The rules that rest on a bid: `arbitrage`, where a bid crosses an ask, and `bid`.

use market::{Address, Alert, AlertId, AlertKind, Alerted, Bid, Listing, Source, Usdc};

use super::update::CardUpdate;
use crate::Rule;

impl CardUpdate<'_> {
    pub(super) fn evaluate_arbitrage(&mut self, index: usize) {
        if !self.rules.has(AlertKind::Arbitrage) {
            return;
        }
        let listing = &self.state.listings[index];
        let Some(price) = listing.price else { return };
        let Some(bid) = self.state.best_bid(&self.context.wallets, self.now) else {
            return;
        };
        let candidate = self
            .situation()
            .candidate(AlertKind::Arbitrage, Some(listing), Some(bid));
        let profit = candidate.subject.profit();
        let mut due = candidate.matching_rules(self.rules);
        due.retain(|rule| self.is_crossing_news(rule, listing, price, bid));
        if due.is_empty() {
            return;
        }

        // Money may follow, so both sides are always read again, in one slot.
        let bidder = bid.offer.bidder;
        if !self.has_confirmed_ask(listing.seller) || !self.has_confirmed_bid(bidder) {
            let is_standing = due
                .iter()
                .all(|rule| self.is_crossing_standing(rule, listing, bid));
            self.wait_for_reread(listing.seller, Some(bidder), is_standing);
            return;
        }

        let mut said = Vec::new();
        for rule in due {
            let mut alert = self.listing_alert(rule, listing, Some(&bid.offer), "");
            alert.data.profit_usdc = profit;
            alert.data.standing = self.is_crossing_standing(rule, listing, bid);
            self.output.alerts.push(alert);
            let other_side = Some(Box::new((bidder, bid.offer.price)));
            said.push(Alerted {
                rule: rule.id.clone(),
                price,
                bid: other_side,
            });
        }
        self.state.listings[index].alerted.remember(said);
    }

    /// Whether a rule has yet to alert on this listing, or either side has changed enough since.
    fn is_crossing_news(&self, rule: &Rule, listing: &Listing, price: Usdc, bid: &Bid) -> bool {
        let Some(alerted) = listing.alerted.get(&rule.id) else {
            return true;
        };
        let Some(&(earlier_bidder, earlier_bid)) = alerted.bid.as_deref() else {
            return true;
        };
        let earlier_bid_stands = self
            .state
            .bids
            .get(earlier_bidder)
            .is_some_and(Bid::is_live);
        price.dropped_from(alerted.price, rule.realert_drop())
            || bid.offer.price.rose_from(earlier_bid, rule.realert_drop())
            || !earlier_bid_stands
    }

    fn is_crossing_standing(&self, rule: &Rule, listing: &Listing, bid: &Bid) -> bool {
        self.is_listing_standing(rule, listing) && self.is_bid_standing(rule, bid)
    }

    fn is_bid_standing(&self, rule: &Rule, bid: &Bid) -> bool {
        self.is_standing(rule, bid.offer.standing, bid.received_at)
    }

    pub(super) fn evaluate_bid(&mut self, bidder: Address) {
        let Some(bid) = self.state.bids.get(bidder) else {
            return;
        };
        let price = bid.offer.price;
        let mut due = self
            .situation()
            .candidate(AlertKind::Bid, None, Some(bid))
            .matching_rules(self.rules);
        due.retain(|rule| match bid.alerted.get(&rule.id) {
            Some(alerted) => price.rose_from(alerted.price, rule.realert_drop()),
            None => true,
        });
        if due.is_empty() {
            return;
        }

        let may_have_gone = bid.source() == Source::Chain && self.has_aged(bid.seen_at);
        if may_have_gone && !self.has_confirmed_bid(bidder) {
            let is_standing = due.iter().all(|rule| self.is_bid_standing(rule, bid));
            self.wait_for_reread(None, Some(bidder), is_standing);
            return;
        }

        let mut said = Vec::new();
        for rule in due {
            let alert = self.bid_alert(rule, bid);
            self.output.alerts.push(alert);
            said.push(Alerted {
                rule: rule.id.clone(),
                price,
                bid: None,
            });
        }
        self.state
            .bids
            .update(bidder, |bid| bid.alerted.remember(said));
    }

    fn bid_alert(&self, rule: &Rule, bid: &Bid) -> Alert {
        let id = AlertId {
            rule: &rule.id,
            mint: Some(self.mint),
            offer: Some(&bid.offer),
            ..AlertId::default()
        };
        let mut data = rule.alert_data(self.mint, &self.state.card, bid.source());
        data.bid = Some(self.bid_data(&bid.offer));
        data.standing = self.is_bid_standing(rule, bid);
        if let Some(listing) = self.state.best_ask() {
            data.venue = Some(listing.venue);
            data.seller = listing.seller;
            data.price_usdc = listing.price;
        }
        Alert {
            id: id.hash(),
            kind: AlertKind::Bid,
            created_at: self.now,
            data,
        }
    }
}
