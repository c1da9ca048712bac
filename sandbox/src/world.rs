//! The market itself. Each action here shows up in every venue that would see it.

use std::{
    collections::{BTreeMap, HashMap},
    time::Instant,
};

use jiff::Timestamp;
use serde_json::{Value, json};
use solana_keypair::Keypair;
use solana_pubkey::Pubkey;
use solana_signer::Signer;

use crate::{
    CardSpec, Faults, Options, USD, address,
    chain::{Account, Call, Ledger, Machine, program},
    collectorcrypt, grailswap,
    limit::Limit,
};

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
    pub sockets_opened: usize,
    /// The wallet that the API key belongs to.
    pub wallet: Pubkey,
    pub(crate) keypair: Keypair,
    pub(crate) sponsor: Keypair,
    pub(crate) machine: Machine,
    pub(crate) desk: crate::trading::Desk,
    pub(crate) options: Options,
    pub(crate) ledger: Ledger,
    pub(crate) node_limits: HashMap<String, Limit>,
    pub(crate) cards: BTreeMap<Pubkey, Card>,
    pub(crate) grailswap: grailswap::Venue,
    pub(crate) collectorcrypt: collectorcrypt::Venue,
}

pub(crate) fn decimal(micro: u64) -> String {
    format!("{}.{:06}", micro / USD, micro % USD)
}

impl World {
    pub(crate) fn new(options: Options) -> Self {
        let keypair = Keypair::new();
        let mut world = Self {
            sockets_opened: 0,
            wallet: keypair.pubkey(),
            keypair,
            sponsor: Keypair::new(),
            machine: Machine::default(),
            desk: Default::default(),
            ledger: Ledger::new(),
            node_limits: HashMap::new(),
            faults: Faults::default(),
            requests: Vec::new(),
            cards: BTreeMap::new(),
            grailswap: grailswap::Venue::new(&options),
            collectorcrypt: collectorcrypt::Venue::new(&options),
            options,
        };
        world.set_fee(200);
        world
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
        self.transfer(mint, owner);
        mint
    }

    /// Lists a card for its owner, or changes its price.
    pub fn list(&mut self, mint: Pubkey, price: u64) {
        let before = self.put_listing(mint, price, "USDC", "CC");
        self.list_on_chain(mint, before.is_some());
        let kind = if before.is_some() { "market.listing.price_changed" } else { "market.listing.created" };
        self.announce(mint, kind, json!({"price_usdc": decimal(price), "previous_price_usdc": before.map(decimal)}));
    }

    /// Lists a card where only CC's API shows it: in another currency, or on another marketplace.
    pub fn list_elsewhere(&mut self, mint: Pubkey, price: u64, currency: &'static str, marketplace: &'static str) {
        self.put_listing(mint, price, currency, marketplace);
    }

    pub fn delist(&mut self, mint: Pubkey) {
        let Some((listing, is_pnft)) = self.remove_listing(mint, "delisted") else { return };
        let (name, position) = if is_pnft { ("cancel_pnft_listing", 2) } else { ("cancel_core_listing", 3) };
        self.transact(name, &[(position, program::pda("listing", &[mint, listing.seller]).0)], None);
    }

    /// Removes a listing with an instruction that the program's published list lacks.
    pub fn delist_by_admin(&mut self, mint: Pubkey) {
        let Some((listing, _)) = self.remove_listing(mint, "delisted") else { return };
        self.transact(
            "admin_cancel_listing",
            &[(1, program::pda("listing", &[mint, listing.seller]).0), (2, mint)],
            None,
        );
    }

    pub fn buy(&mut self, mint: Pubkey, buyer: Pubkey) {
        let Some((Listing { seller, price, .. }, is_pnft)) = self.remove_listing(mint, "sold") else { return };
        let (name, position) = if is_pnft { ("buy_pnft", 7) } else { ("buy_core", 8) };
        let listing = program::pda("listing", &[mint, seller]).0;
        self.move_card(mint, buyer);
        let signature = self.transact(
            name,
            &[(0, buyer), (1, seller), (6, mint), (position, listing), (13, program::TREASURY)],
            Some(price),
        );
        if seller == self.wallet {
            let data = json!({"mint": mint.to_string(), "buyer_wallet": buyer.to_string(), "price_micro_usdc": price.to_string(), "tx_signature": signature});
            self.publish(json!({"type": "listing.sold", "created_at": Timestamp::now(), "data": data}));
        }
    }

    /// Moves a card and, as on the real market, leaves its listing behind.
    pub fn transfer(&mut self, mint: Pubkey, to: Pubkey) {
        self.move_card(mint, to);
        self.ledger.commit(Vec::new(), None);
    }

    pub(crate) fn move_card(&mut self, mint: Pubkey, to: Pubkey) {
        let Some(card) = self.cards.get_mut(&mint) else { return };
        let from = std::mem::replace(&mut card.owner, to);
        if card.spec.is_pnft {
            self.put(program::token_account(from, mint, 0));
            self.put(program::token_account(to, mint, 1));
        } else {
            self.put(program::core_asset(mint, to));
        }
    }

    pub(crate) fn put(&mut self, (address, account): (Pubkey, Account)) -> Pubkey {
        self.ledger.write(address, Some(account));
        address
    }

    /// Ends a transaction of one instruction, given the accounts that tell it apart and their positions.
    pub(crate) fn transact(&mut self, name: &'static str, placed: &[(usize, Pubkey)], amount: Option<u64>) -> String {
        let mut accounts = vec![Pubkey::default(); placed.iter().map(|(position, _)| position + 1).max().unwrap_or(0)];
        placed.iter().for_each(|(position, key)| accounts[*position] = *key);
        self.ledger.commit(vec![Call { name, accounts, amount }], None)
    }

    fn list_on_chain(&mut self, mint: Pubkey, is_reprice: bool) {
        let Some(Card { spec, listing: Some(listing), .. }) = self.cards.get(&mint) else { return };
        let times = [listing.created_at, listing.updated_at].map(Timestamp::as_second);
        let name = if is_reprice {
            "update_listing"
        } else if spec.is_pnft {
            "list_pnft"
        } else {
            "list_core"
        };
        let (price, seller, is_pnft) = (listing.price, listing.seller, spec.is_pnft);
        let listing = self.put(program::listing(mint, seller, is_pnft, price, times));
        if is_pnft {
            let (address, account) = program::token_account(seller, mint, 1);
            self.put((address, program::delegated(account, listing)));
        }
        self.transact(name, &[], Some(price));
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

    /// Returns the listing, and whether its card is a pNFT.
    pub(crate) fn remove_listing(&mut self, mint: Pubkey, reason: &str) -> Option<(Listing, bool)> {
        let card = self.cards.get_mut(&mint)?;
        let (listing, is_pnft) = (card.listing.take()?, card.spec.is_pnft);
        self.ledger.write(program::pda("listing", &[mint, listing.seller]).0, None);
        let data = json!({
            "seller": listing.seller.to_string(), "price_usdc": null, "previous_price_usdc": decimal(listing.price), "reason": reason,
        });
        self.announce(mint, "market.listing.removed", data);
        Some((listing, is_pnft))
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
