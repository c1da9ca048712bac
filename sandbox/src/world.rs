//! The market itself. Each action here shows up in every venue that would see it.

use std::{collections::BTreeMap, time::Instant};

use jiff::Timestamp;
use serde_json::{Value, json};
use solana_pubkey::Pubkey;

use crate::{CardSpec, Options, USD, address, collectorcrypt, grailswap};

/// Failures to switch on.
#[derive(Default)]
pub struct Faults {
    /// Every GrailSwap call gets this status.
    pub grailswap_status: Option<u16>,
    /// The next GrailSwap call gets a 429 with this `Retry-After`.
    pub grailswap_throttle: Option<u64>,
    /// Market actions do not reach GrailSwap's feed.
    pub grailswap_blind: bool,
    /// Every CC page gets this status.
    pub collectorcrypt_status: Option<u16>,
    /// The next CC page gets a 429 with this `retryAfter`.
    pub collectorcrypt_throttle: Option<u64>,
    /// CC's first page claims to be its last.
    pub collectorcrypt_truncates: bool,
}

pub(crate) struct Card {
    pub spec: CardSpec,
    pub owner: Pubkey,
    pub listing: Option<Listing>,
}

#[derive(Clone)]
pub(crate) struct Listing {
    pub seller: Pubkey,
    pub price: u64,
    pub currency: &'static str,
    pub marketplace: &'static str,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

pub struct World {
    pub faults: Faults,
    /// Each request that a venue received: when, its path and query, and the status that it got.
    pub requests: Vec<(Instant, String, u16)>,
    pub(crate) cards: BTreeMap<Pubkey, Card>,
    pub(crate) grailswap: grailswap::Venue,
    pub(crate) collectorcrypt: collectorcrypt::Venue,
}

pub(crate) fn decimal(micro: u64) -> String {
    format!("{}.{:06}", micro / USD, micro % USD)
}

impl World {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            faults: Faults::default(),
            requests: Vec::new(),
            cards: BTreeMap::new(),
            grailswap: grailswap::Venue::new(&options),
            collectorcrypt: collectorcrypt::Venue::new(&options),
        }
    }

    pub(crate) fn note_request(&mut self, target: &axum::http::Uri, status: axum::http::StatusCode) {
        // A demo may run for days.
        if self.requests.len() >= 10_000 {
            self.requests.drain(..5_000);
        }
        self.requests.push((Instant::now(), target.to_string(), status.as_u16()));
    }

    /// Adds an unlisted card and returns its mint.
    pub fn mint(&mut self, spec: CardSpec) -> Pubkey {
        let number = self.cards.len();
        let (mint, owner) = (address(&format!("card {number}")), address(&format!("collector {}", number % 40)));
        self.cards.insert(mint, Card { spec, owner, listing: None });
        mint
    }

    /// Lists a card for its owner, or changes its price.
    pub fn list(&mut self, mint: Pubkey, price: u64) {
        let before = self.put_listing(mint, price, "USDC", "CC");
        let kind = if before.is_some() { "market.listing.price_changed" } else { "market.listing.created" };
        self.announce(mint, kind, json!({"price_usdc": decimal(price), "previous_price_usdc": before.map(decimal)}));
    }

    /// Lists a card where only CC's API shows it: in another currency, or on another marketplace.
    pub fn list_elsewhere(&mut self, mint: Pubkey, price: u64, currency: &'static str, marketplace: &'static str) {
        self.put_listing(mint, price, currency, marketplace);
    }

    pub fn delist(&mut self, mint: Pubkey) {
        self.remove_listing(mint, "delisted");
    }

    pub fn buy(&mut self, mint: Pubkey, buyer: Pubkey) {
        self.remove_listing(mint, "sold");
        self.transfer(mint, buyer);
    }

    /// Moves a card and, as on the real market, leaves its listing behind.
    pub fn transfer(&mut self, mint: Pubkey, to: Pubkey) {
        self.cards.entry(mint).and_modify(|card| card.owner = to);
    }

    pub fn revalue(&mut self, mint: Pubkey, insured: u64) {
        self.cards.entry(mint).and_modify(|card| card.spec.insured = Some(insured));
    }

    /// Puts any JSON on GrailSwap's feed.
    pub fn publish(&mut self, event: Value) {
        self.grailswap.publish(event);
    }

    /// Returns the price before.
    fn put_listing(
        &mut self,
        mint: Pubkey,
        price: u64,
        currency: &'static str,
        marketplace: &'static str,
    ) -> Option<u64> {
        let (card, now) = (self.cards.get_mut(&mint)?, Timestamp::now());
        let before = card.listing.take().filter(|listing| listing.seller == card.owner);
        let created_at = before.as_ref().map_or(now, |listing| listing.created_at);
        card.listing = Some(Listing { seller: card.owner, price, currency, marketplace, created_at, updated_at: now });
        before.map(|listing| listing.price)
    }

    fn remove_listing(&mut self, mint: Pubkey, reason: &str) {
        let Some(listing) = self.cards.get_mut(&mint).and_then(|card| card.listing.take()) else { return };
        let data = json!({
            "seller": listing.seller.to_string(), "price_usdc": null, "previous_price_usdc": decimal(listing.price), "reason": reason,
        });
        self.announce(mint, "market.listing.removed", data);
    }

    fn announce(&mut self, mint: Pubkey, kind: &str, particulars: Value) {
        let Some(Card { spec, owner, .. }) = self.cards.get(&mint).filter(|_| !self.faults.grailswap_blind) else {
            return;
        };
        let now = Timestamp::now();
        let mut data = json!({
            "mint": mint.to_string(), "seller": owner.to_string(), "name": spec.name, "set": spec.set,
            "franchise": spec.franchise, "grade": spec.grade, "grader": spec.grader,
            "insured_value_usdc": spec.insured.map(decimal), "insured_value_as_of": now,
            "listing_url": format!("https://collectorcrypt.com/assets/solana/{mint}"), "observed_at": now, "source": "chain",
        });
        particulars.as_object().into_iter().flatten().for_each(|(key, value)| data[key] = value.clone());
        self.grailswap.publish(json!({"type": kind, "created_at": now, "data": data}));
    }
}
