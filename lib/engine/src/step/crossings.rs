//! The rules that rest on a bid: `bid` and `arbitrage`.

use std::time::Duration;

use market::{
    Address, Alert, AlertData, AlertId, AlertKind, Alerted, Bid, CardState, Listing, Source,
    time::{self, Timestamp},
};

use super::{CardUpdate, asks::remember};
use crate::{Rule, Subject};

/// GrailSwap refuses to sell into a bid with less than this left.
const LEAST_VALIDITY: Duration = Duration::from_secs(60);

/// The best bid that a buyer of `listing` could sell into. The seller's own bids and the user's are
/// none.
pub fn crossing<'a>(
    state: &'a CardState,
    listing: &Listing,
    wallets: &[Address],
    now: Timestamp,
) -> Option<&'a Bid> {
    let seller = listing.seller.filter(|seller| !wallets.contains(seller))?;
    let usable = |bid: &&Bid| {
        bid.is_live()
            && bid.offer.bidder != seller
            && !wallets.contains(&bid.offer.bidder)
            && bid
                .offer
                .expires_at
                .is_none_or(|expiry| time::between(now, expiry) >= LEAST_VALIDITY)
    };
    state
        .bids
        .iter()
        .filter(usable)
        .max_by_key(|bid| bid.rank())
}

impl CardUpdate<'_> {
    pub(super) fn evaluate_arbitrage(&mut self, index: usize) {
        if self.context.market_paused {
            return;
        }
        let (rules, state, listing) = (self.rules, &*self.state, &self.state.listings[index]);
        let Some((bid, price)) =
            crossing(state, listing, &self.context.wallets, self.now).zip(listing.price)
        else {
            return;
        };
        let subject = Subject::of_listing(self.mint, &state.card, listing)
            .with_book(state)
            .with_bid(&bid.offer, self.context.fee);
        let Some(profit) = subject.profit() else {
            return;
        };
        let is_news = |rule: &&Rule| {
            let Some(alerted) = listing
                .alerted
                .iter()
                .find(|alerted| alerted.rule == rule.id)
            else {
                return true;
            };
            price.dropped_from(alerted.price, rule.realert_drop())
                || alerted.bid.as_deref().is_none_or(|&(bidder, bid_then)| {
                    let stands = state
                        .bids
                        .iter()
                        .any(|bid| bid.offer.bidder == bidder && bid.is_live());
                    bid.offer.price.rose_from(bid_then, rule.realert_drop()) || !stands
                })
        };
        let due: Vec<_> = rules
            .matching(AlertKind::Arbitrage, &subject)
            .into_iter()
            .filter(is_news)
            .collect();
        if due.is_empty() {
            return;
        }
        let standing = self.is_standing(bid.offer.standing, bid.received_at);
        if self.confirmed.seller != listing.seller
            || !self.confirmed.bidders.contains(&bid.offer.bidder)
        {
            self.wanted.seller = listing.seller;
            self.is_live_waiting |=
                !standing || !self.is_standing(listing.standing, listing.received_at);
            return self.wanted.bidders.push(bid.offer.bidder);
        }
        let offer = bid.offer.clone();
        for rule in due {
            let mut alert = self.listing_alert(rule, &self.state.listings[index], Some(&offer), "");
            alert.data.profit_usdc = Some(profit);
            alert.data.standing &= standing;
            self.output.alerts.push(alert);
            let alerted = Alerted {
                rule: rule.id.clone(),
                price,
                bid: Some(Box::new((offer.bidder, offer.price))),
            };
            remember(&mut self.state.listings[index].alerted, alerted);
        }
    }

    pub(super) fn evaluate_bids(&mut self) {
        if self.rules.has(AlertKind::Bid) {
            (0..self.state.bids.len()).for_each(|index| self.evaluate_bid(index));
        }
    }

    fn evaluate_bid(&mut self, index: usize) {
        let (rules, state, bid) = (self.rules, &*self.state, &self.state.bids[index]);
        let (ask, bidder, price) = (state.best_ask(), bid.offer.bidder, bid.offer.price);
        if !bid.is_live()
            || self.context.wallets.contains(&bidder)
            || ask.is_some_and(|ask| ask.seller == Some(bidder))
        {
            return;
        }
        let mut due = rules.matching(
            AlertKind::Bid,
            &Subject::of_card(self.mint, state).with_bid(&bid.offer, self.context.fee),
        );
        due.retain(|rule| {
            let alerted = bid.alerted.iter().find(|alerted| alerted.rule == rule.id);
            alerted.is_none_or(|alerted| price.rose_from(alerted.price, rule.realert_drop()))
        });
        if !due.is_empty()
            && bid.source() == Source::Chain
            && self.has_aged(bid.seen_at)
            && !self.confirmed.bidders.contains(&bidder)
        {
            self.is_live_waiting |= !self.is_standing(bid.offer.standing, bid.received_at);
            return self
                .wanted
                .bidders
                .extend(Some(bidder).filter(|bidder| !self.wanted.bidders.contains(bidder)));
        }
        for rule in due {
            let (state, bid) = (&*self.state, &self.state.bids[index]);
            let data = AlertData {
                seller: state.best_ask().and_then(|ask| ask.seller),
                price_usdc: state.best_ask().and_then(|ask| ask.price),
                bid: Some(self.bid_data(&bid.offer)),
                standing: self.is_standing(bid.offer.standing, bid.received_at),
                ..AlertData::about(&rule.id, self.mint, &state.card, bid.source())
            };
            let id = AlertId {
                rule: &rule.id,
                mint: Some(self.mint),
                offer: Some(&bid.offer),
                ..AlertId::default()
            };
            self.output.alerts.push(Alert {
                id: id.hash(),
                kind: AlertKind::Bid,
                created_at: self.now,
                data,
            });
            remember(
                &mut self.state.bids[index].alerted,
                Alerted {
                    rule: rule.id.clone(),
                    price,
                    bid: None,
                },
            );
        }
    }
}
