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
    CardSpec, Faults, Options, Standard, USD, address,
    chain::{Account, Call, Ledger, Machine, builder::Deal, program},
    collectorcrypt, grailswap,
    limit::Limit,
};

pub(crate) struct Card {
    pub spec: CardSpec,
    pub owner: Pubkey,
    pub listing: Option<Listing>,
    /// The owner's token account that holds it, if that is not the usual one.
    pub odd_holder: Option<Pubkey>,
}

impl Card {
    /// The token account that holds it, if it is a token.
    pub fn holder(&self, mint: Pubkey) -> Pubkey {
        self.odd_holder
            .unwrap_or_else(|| program::token_address(self.owner, mint))
    }

    /// A trade from its owner. `instruction` has `{}` for the standard.
    pub fn deal(&self, instruction: &str, mint: Pubkey, buyer: Pubkey, price: Option<u64>) -> Deal {
        Deal {
            name: self.spec.standard.instruction(instruction),
            mint,
            standard: self.spec.standard,
            collection: self.spec.collection(),
            seller: self.owner,
            seller_token: self.holder(mint),
            buyer,
            payer: if instruction.starts_with("buy") {
                buyer
            } else {
                self.owner
            },
            price,
        }
    }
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
    /// How often each of the node's methods has been called.
    pub(crate) node_calls: HashMap<String, usize>,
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
            node_calls: HashMap::new(),
            faults: Faults::default(),
            requests: Vec::new(),
            cards: BTreeMap::new(),
            grailswap: grailswap::Venue::new(&options),
            collectorcrypt: collectorcrypt::Venue::new(&options),
            options,
        };
        world.put(program::market(200));
        world.ledger.commit(Vec::new(), None);
        world
    }

    pub(crate) fn note_request(
        &mut self,
        target: &axum::http::Uri,
        status: axum::http::StatusCode,
    ) {
        // A demo may run for days.
        if self.requests.len() >= 10_000 {
            self.requests.drain(..5_000);
        }
        self.requests
            .push((Instant::now(), target.to_string(), status.as_u16()));
    }

    /// Adds an unlisted card and returns its mint.
    pub fn mint(&mut self, spec: CardSpec) -> Pubkey {
        let number = self.cards.len();
        let (mint, owner) = (
            address(&format!("card {number}")),
            address(&format!("collector {}", number % 40)),
        );
        if spec.standard.is_token() {
            self.put(program::metadata(mint, &spec));
        }
        self.cards.insert(
            mint,
            Card {
                spec,
                owner,
                listing: None,
                odd_holder: None,
            },
        );
        self.transfer(mint, owner);
        mint
    }

    /// Lists a card for its owner, or changes its price.
    pub fn list(&mut self, mint: Pubkey, price: u64) {
        let before = self.put_listing(mint, price, "USDC", "CC");
        self.list_on_chain(mint, before.is_some());
        let kind = if before.is_some() {
            "market.listing.price_changed"
        } else {
            "market.listing.created"
        };
        self.announce(
            mint,
            kind,
            json!({"price_usdc": decimal(price), "previous_price_usdc": before.map(decimal)}),
        );
    }

    /// Lists a card where only CC's API shows it: in another currency, or on another marketplace.
    pub fn list_elsewhere(
        &mut self,
        mint: Pubkey,
        price: u64,
        currency: &'static str,
        marketplace: &'static str,
    ) {
        self.put_listing(mint, price, currency, marketplace);
    }

    pub fn delist(&mut self, mint: Pubkey) {
        let Some((listing, standard)) = self.remove_listing(mint, "delisted") else {
            return;
        };
        let position = if standard == Standard::Core { 3 } else { 2 };
        let account = program::pda("listing", &[mint, listing.seller]).0;
        self.transact(
            &standard.instruction("cancel_{}_listing"),
            &[(position, account)],
            None,
        );
    }

    /// An instruction that the program's published list lacks, and that changes nothing.
    pub fn call_unknown_instruction(&mut self) {
        self.transact("touch_market", &[(0, address("a bot"))], None);
    }

    /// Removes a listing with an instruction that the program's published list lacks.
    pub fn delist_by_admin(&mut self, mint: Pubkey) {
        let Some((listing, _)) = self.remove_listing(mint, "delisted") else {
            return;
        };
        self.transact(
            "admin_cancel_listing",
            &[
                (1, program::pda("listing", &[mint, listing.seller]).0),
                (2, mint),
            ],
            None,
        );
    }

    pub fn buy(&mut self, mint: Pubkey, buyer: Pubkey) {
        let Some(purchase) = self.settle_purchase(mint, buyer) else {
            return;
        };
        let signature = self.ledger.commit(vec![purchase.call()], None);
        let Deal {
            seller,
            price: Some(price),
            ..
        } = purchase
        else {
            return;
        };
        if seller == self.wallet {
            let data = json!({"mint": mint.to_string(), "buyer_wallet": buyer.to_string(), "price_micro_usdc": price.to_string(), "tx_signature": signature});
            self.publish(
                json!({"type": "listing.sold", "created_at": Timestamp::now(), "data": data}),
            );
        }
    }

    /// Someone buys a card and sells it into a bid, in one transaction.
    pub fn flip(&mut self, mint: Pubkey, flipper: Pubkey, bidder: Pubkey) {
        let deals = [
            self.settle_purchase(mint, flipper),
            self.settle_bid(mint, bidder),
        ];
        self.ledger
            .commit(deals.iter().flatten().map(Deal::call).collect(), None);
    }

    /// Writes the accounts, and leaves the transaction open.
    fn settle_purchase(&mut self, mint: Pubkey, buyer: Pubkey) -> Option<Deal> {
        let (listing, _) = self.remove_listing(mint, "sold")?;
        let deal = self
            .cards
            .get(&mint)?
            .deal("buy_{}", mint, buyer, Some(listing.price));
        self.move_card(mint, buyer);
        Some(Deal {
            seller: listing.seller,
            ..deal
        })
    }

    /// Makes all that has happened on chain so far this many seconds older.
    pub fn let_time_pass(&mut self, seconds: u32) {
        self.ledger.age(seconds);
    }

    /// The owner of an unlisted token moves it to another token account of their own.
    pub fn keep_in_another_account(&mut self, mint: Pubkey) {
        let Some(card) = self.cards.get_mut(&mint) else {
            return;
        };
        let owner = card.owner;
        let holder = *card
            .odd_holder
            .insert(address(&format!("holder of {mint}")));
        self.put(program::token_account(owner, mint, 0));
        self.put((holder, program::token_account(owner, mint, 1).1));
        self.ledger.commit(Vec::new(), None);
    }

    /// Moves a card and, as on the real market, leaves its listing behind.
    pub fn transfer(&mut self, mint: Pubkey, to: Pubkey) {
        self.move_card(mint, to);
        self.ledger.commit(Vec::new(), None);
    }

    pub(crate) fn move_card(&mut self, mint: Pubkey, to: Pubkey) {
        let Some(card) = self.cards.get_mut(&mint) else {
            return;
        };
        let from = std::mem::replace(&mut card.owner, to);
        let odd_holder = card.odd_holder.take();
        let collection = card.spec.collection();
        match card.spec.standard {
            Standard::Core => drop(self.put(program::core_asset(mint, to, collection))),
            Standard::Pnft | Standard::PlainNft => {
                let (usual_holder, emptied) = program::token_account(from, mint, 0);
                self.put((odd_holder.unwrap_or(usual_holder), emptied));
                self.put(program::token_account(to, mint, 1));
            }
            Standard::Compressed => {}
        }
    }

    pub(crate) fn put(&mut self, (address, account): (Pubkey, Account)) -> Pubkey {
        self.ledger.write(address, Some(account));
        address
    }

    /// Ends a transaction of one instruction, given the accounts that tell it apart and their
    /// positions.
    pub(crate) fn transact(
        &mut self,
        name: &str,
        placed: &[(usize, Pubkey)],
        amount: Option<u64>,
    ) -> String {
        let mut accounts = vec![
            Pubkey::default();
            placed
                .iter()
                .map(|(position, _)| position + 1)
                .max()
                .unwrap_or(0)
        ];
        placed
            .iter()
            .for_each(|(position, key)| accounts[*position] = *key);
        self.ledger.commit(
            vec![Call {
                name: name.into(),
                accounts,
                amount,
            }],
            None,
        )
    }

    fn list_on_chain(&mut self, mint: Pubkey, is_reprice: bool) {
        let Some(
            card @ Card {
                spec,
                listing: Some(listing),
                ..
            },
        ) = self.cards.get(&mint)
        else {
            return;
        };
        let Listing { seller, price, .. } = *listing;
        let times = [listing.created_at, listing.updated_at].map(Timestamp::as_second);
        let name = spec.standard.instruction(if is_reprice {
            "update_listing"
        } else {
            "list_{}"
        });
        let holder = spec.standard.is_token().then(|| card.holder(mint));
        let listing = self.put(program::listing(mint, seller, spec, price, times));
        if let Some(holder) = holder {
            self.put((
                holder,
                program::delegated(program::token_account(seller, mint, 1).1, listing),
            ));
        }
        self.transact(&name, &[], Some(price));
    }

    pub fn revalue(&mut self, mint: Pubkey, insured: u64) {
        self.cards
            .entry(mint)
            .and_modify(|card| card.spec.insured = Some(insured));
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
        let before = card
            .listing
            .take()
            .filter(|listing| listing.seller == card.owner);
        let created_at = before.as_ref().map_or(now, |listing| listing.created_at);
        card.listing = Some(Listing {
            seller: card.owner,
            price,
            currency,
            marketplace,
            created_at,
            updated_at: now,
        });
        before.map(|listing| listing.price)
    }

    /// Returns the listing, and its card's standard.
    pub(crate) fn remove_listing(
        &mut self,
        mint: Pubkey,
        reason: &str,
    ) -> Option<(Listing, Standard)> {
        let card = self.cards.get_mut(&mint)?;
        let listing = card.listing.take()?;
        let standard = card.spec.standard;
        self.ledger
            .write(program::pda("listing", &[mint, listing.seller]).0, None);
        let data = json!({
            "seller": listing.seller.to_string(), "price_usdc": null, "previous_price_usdc": decimal(listing.price), "reason": reason,
        });
        self.announce(mint, "market.listing.removed", data);
        Some((listing, standard))
    }

    fn announce(&mut self, mint: Pubkey, kind: &str, particulars: Value) {
        let Some(Card { spec, owner, .. }) = self
            .cards
            .get(&mint)
            .filter(|_| !self.faults.grailswap_blind)
        else {
            return;
        };
        let now = Timestamp::now();
        let mut data = json!({
            "mint": mint.to_string(), "seller": owner.to_string(), "name": spec.name, "set": spec.set,
            "franchise": spec.franchise, "grade": spec.grade, "grader": spec.grader,
            "insured_value_usdc": spec.insured.map(decimal), "insured_value_as_of": now,
            "listing_url": format!("https://collectorcrypt.com/assets/solana/{mint}"), "observed_at": now, "source": "chain",
        });
        particulars
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| data[key] = value.clone());
        self.grailswap
            .publish(json!({"type": kind, "created_at": now, "data": data}));
    }
}
