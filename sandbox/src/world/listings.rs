//! Listing, delisting and buying.

use jiff::Timestamp;
use serde_json::{Value, json};
use solana_pubkey::Pubkey;

use super::{Card, World, card::Listing, decimal};
use crate::{
    Standard,
    chain::{builder::Deal, program},
};

impl World {
    /// Lists a card for its owner, or changes its price.
    pub fn list(&mut self, mint: Pubkey, price: u64) {
        let before = self.put_listing(mint, price, "USDC", "CC");
        self.list_on_chain(mint, before.is_some());
        let kind = if before.is_some() {
            "market.listing.price_changed"
        } else {
            "market.listing.created"
        };
        let particulars = json!({
            "price_usdc": decimal(price),
            "previous_price_usdc": before.map(decimal),
        });
        self.announce(mint, kind, particulars);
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
        let account = program::listing_address(mint, listing.seller);
        self.transact(
            &standard.instruction("cancel_{}_listing"),
            &[(position, account)],
            None,
        );
    }

    /// Removes a listing with an instruction that the program's published list lacks.
    pub fn delist_by_admin(&mut self, mint: Pubkey) {
        let Some((listing, _)) = self.remove_listing(mint, "delisted") else {
            return;
        };
        let account = program::listing_address(mint, listing.seller);
        self.transact("admin_cancel_listing", &[(1, account), (2, mint)], None);
    }

    pub fn buy(&mut self, mint: Pubkey, buyer: Pubkey) {
        let Some(purchase) = self.settle_purchase(mint, buyer) else {
            return;
        };
        let signature = self.ledger.commit(vec![purchase.call()], None);
        if purchase.seller == self.wallet
            && let Some(price) = purchase.price
        {
            self.publish(json!({
                "type": "listing.sold",
                "created_at": Timestamp::now(),
                "data": {
                    "mint": mint.to_string(),
                    "buyer_wallet": buyer.to_string(),
                    "price_micro_usdc": price.to_string(),
                    "tx_signature": signature,
                },
            }));
        }
    }

    /// Someone buys a card and sells it into a bid, in one transaction.
    pub fn flip(&mut self, mint: Pubkey, flipper: Pubkey, bidder: Pubkey) {
        let mut calls = Vec::new();
        if let Some(purchase) = self.settle_purchase(mint, flipper) {
            calls.push(purchase.call());
        }
        if let Some(sale) = self.settle_bid(mint, bidder) {
            calls.push(sale.call());
        }
        self.ledger.commit(calls, None);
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

    fn list_on_chain(&mut self, mint: Pubkey, is_reprice: bool) {
        let Some(card) = self.cards.get(&mint) else {
            return;
        };
        let Some(listing) = card.listing.clone() else {
            return;
        };
        let standard = card.spec.standard;
        // Only a token has a holder, and deriving its address is slow.
        let holder = standard.is_token().then(|| card.holder(mint));
        let listing_address = self.put(program::listing(
            mint,
            listing.seller,
            &card.spec,
            listing.price,
            listing.created_at.as_second(),
            listing.updated_at.as_second(),
        ));
        if let Some(holder) = holder {
            let (_, account) = program::token_account(listing.seller, mint, 1);
            self.put((holder, program::delegated(account, listing_address)));
        }
        let name = if is_reprice {
            "update_listing"
        } else {
            "list_{}"
        };
        self.transact(&standard.instruction(name), &[], Some(listing.price));
    }

    /// Returns the price before.
    fn put_listing(
        &mut self,
        mint: Pubkey,
        price: u64,
        currency: &'static str,
        marketplace: &'static str,
    ) -> Option<u64> {
        let card = self.cards.get_mut(&mint)?;
        let now = Timestamp::now();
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
            .write(program::listing_address(mint, listing.seller), None);
        let data = json!({
            "seller": listing.seller.to_string(),
            "price_usdc": null,
            "previous_price_usdc": decimal(listing.price),
            "reason": reason,
        });
        self.announce(mint, "market.listing.removed", data);
        Some((listing, standard))
    }

    fn announce(&mut self, mint: Pubkey, kind: &str, particulars: Value) {
        if self.faults.grailswap_blind {
            return;
        }
        let Some(Card { spec, owner, .. }) = self.cards.get(&mint) else {
            return;
        };
        let now = Timestamp::now();
        let mut data = json!({
            "mint": mint.to_string(),
            "seller": owner.to_string(),
            "name": spec.name,
            "set": spec.stated_set(),
            "franchise": spec.franchise,
            "grade": spec.grade,
            "grader": spec.grader,
            "insured_value_usdc": spec.insured.map(decimal),
            "insured_value_as_of": now,
            "listing_url": format!("https://collectorcrypt.com/assets/solana/{mint}"),
            "observed_at": now,
            "source": "chain",
        });
        if let Value::Object(particulars) = particulars {
            for (key, value) in particulars {
                data[key] = value;
            }
        }
        self.publish(json!({"type": kind, "created_at": now, "data": data}));
    }
}
