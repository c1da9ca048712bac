//! How GrailSwap turns an order into a transaction.

use jiff::Timestamp;
use serde_json::{Value, json};
use solana_keypair::Signature;
use solana_message::{AddressLookupTableAccount, Hash, Message, VersionedMessage, v0};
use solana_pubkey::Pubkey;
use solana_signer::Signer;
use solana_transaction::versioned::VersionedTransaction;

use crate::{
    Standard, USD, World, address,
    chain::{
        Account,
        builder::Deal,
        program::{
            self, CO_SIGNER, COMPUTE_BUDGET, MARKETPLACE, OFFER_BIDDER, PRICE_AT, TREASURY, USDC,
        },
    },
    grailswap::{ApiError, Build, INVALID_INPUT, NOT_FOUND, conflict},
    world::{Card, decimal},
};

/// Collector Crypt pays for the purchases of a wallet that holds less.
const SPONSORED_BELOW_LAMPORTS: u64 = 50_000_000;

impl World {
    pub(crate) fn build(&mut self, action: &str, body: &Value) -> Result<Build, ApiError> {
        if let Some(code) = self.faults.build_error {
            return Err(conflict(code));
        }
        let mint = body["mint"]
            .as_str()
            .and_then(|mint| mint.parse().ok())
            .ok_or(INVALID_INPUT)?;
        let deal = match action {
            "buy" => self.purchase(mint, body)?,
            "unlist" => self.unlisting(mint)?,
            "accept-bid" => self.sale_into_bid(mint, body)?,
            _ => {
                self.own_card(mint)?;
                return Err(conflict("list_ineligible"));
            }
        };
        self.attempts.check_caps(deal.price.unwrap_or_default())?;
        for (address, account) in [
            program::token_account(deal.seller, USDC, 0),
            program::token_account(TREASURY, USDC, 0),
            (USDC, program::token_mint(6)),
            (mint, program::token_mint(0)),
        ] {
            self.ledger.accounts.entry(address).or_insert(account);
        }
        let mut instructions = deal.instructions();
        if let Some(tamper) = self.faults.tamper {
            tamper(&mut instructions);
        }
        let insured = self.cards.get(&mint).and_then(|card| card.spec.insured);
        let guard = deal.is_purchase().then(|| {
            json!({
                "price_usdc": deal.price.map(decimal), "insured_value_usdc": insured.map(decimal),
                "as_of": Timestamp::now(), "source": "collectorcrypt",
            })
        });
        Ok(Build {
            deal,
            instructions,
            guard: guard.into(),
        })
    }

    fn purchase(&mut self, mint: Pubkey, body: &Value) -> Result<Deal, ApiError> {
        let card = self.cards.get(&mint).ok_or(NOT_FOUND)?;
        let ceiling: u64 = body["max_price_micro_usdc"]
            .as_str()
            .and_then(|price| price.parse().ok())
            .ok_or(INVALID_INPUT)?;
        let is_unindexed = self.faults.unindexed_builds > 0;
        if is_unindexed {
            self.faults.unindexed_builds -= 1;
        }
        if card.owner == self.wallet {
            return Err(conflict("already_owned"));
        }
        if self.attempts.has_open_purchase() {
            return Err(conflict("purchase_open"));
        }
        let price = match card.owners_listing() {
            Some(listing) if !is_unindexed => listing.price,
            _ => return Err(conflict("listing_gone")),
        };
        if price > ceiling {
            return Err(conflict("price_above_max"));
        }
        if card.spec.insured.is_none() {
            return Err(conflict("stale_value"));
        }
        if price > self.usdc_of(self.wallet) {
            return Err(conflict("insufficient_funds"));
        }
        let mut deal = card.deal("buy_{}", mint, self.wallet, Some(price));
        if self.lamports_of(self.wallet) < SPONSORED_BELOW_LAMPORTS {
            deal.payer = CO_SIGNER;
        }
        Ok(deal)
    }

    fn own_card(&self, mint: Pubkey) -> Result<&Card, ApiError> {
        let card = self.cards.get(&mint).ok_or(NOT_FOUND)?;
        if card.owner != self.wallet {
            return Err(conflict("not_owner"));
        }
        Ok(card)
    }

    fn unlisting(&self, mint: Pubkey) -> Result<Deal, ApiError> {
        let card = self.own_card(mint)?;
        if !card.spec.standard.is_token() || card.owners_listing().is_none() {
            return Err(conflict("list_ineligible"));
        }
        Ok(card.deal("cancel_{}_listing", mint, self.wallet, None))
    }

    fn sale_into_bid(&self, mint: Pubkey, body: &Value) -> Result<Deal, ApiError> {
        let card = self.own_card(mint)?;
        let offer = body["offer"]
            .as_str()
            .and_then(|offer| offer.parse().ok())
            .ok_or(INVALID_INPUT)?;
        let bidder = self
            .ledger
            .accounts
            .get(&offer)
            .and_then(|offer| Pubkey::try_from(&offer.data[OFFER_BIDDER]).ok())
            .ok_or(conflict("offer_gone"))?;
        let price = self
            .amount_at(offer, PRICE_AT)
            .ok_or(conflict("offer_gone"))?;
        let least = body["min_price_usd"]
            .as_str()
            .and_then(|least| least.parse::<f64>().ok())
            .unwrap_or_default();
        if price < (least * USD as f64).round() as u64 {
            return Err(conflict("price_below_min"));
        }
        if price > self.usdc_of(program::escrow_address(bidder)) {
            return Err(conflict("offer_gone"));
        }
        let instruction = if card.owners_listing().is_none() {
            "accept_offer_for_{}"
        } else if card.spec.standard == Standard::Core {
            "accept_offer_for_listed_{}"
        } else {
            return Err(conflict("crypt_listed"));
        };
        Ok(card.deal(instruction, mint, bidder, Some(price)))
    }

    /// On a new blockhash, and signed by everyone but the wallet.
    pub(crate) fn compile(&mut self, build: &Build) -> Result<VersionedTransaction, ApiError> {
        let blockhash = Hash::new_from_array(self.ledger.new_blockhash());
        let message = if self.faults.sponsored {
            let table = self.lookup_table();
            let message = v0::Message::try_compile(
                &self.sponsor.pubkey(),
                &build.instructions,
                &[table],
                blockhash,
            );
            VersionedMessage::V0(message.map_err(|_| INVALID_INPUT)?)
        } else {
            VersionedMessage::Legacy(Message::new_with_blockhash(
                &build.instructions,
                Some(&build.deal.payer),
                &blockhash,
            ))
        };
        let signers =
            &message.static_account_keys()[..message.header().num_required_signatures.into()];
        let mut signatures = Vec::new();
        for signer in signers {
            // Only Collector Crypt has the co-signer's key, so the sponsor's signature stands in
            // for that one too.
            if *signer == CO_SIGNER || *signer == self.sponsor.pubkey() {
                signatures.push(self.sponsor.sign_message(&message.serialize()));
            } else {
                signatures.push(Signature::default());
            }
        }
        Ok(VersionedTransaction {
            signatures,
            message,
        })
    }

    fn lookup_table(&mut self) -> AddressLookupTableAccount {
        let key = address("lookup table");
        let addresses = vec![USDC, TREASURY, program::token_address(TREASURY, USDC)];
        // A table that is active, and whose entries are all usable.
        let mut data = [&[1, 0, 0, 0][..], &[0xff; 8], &[0; 44]].concat();
        for address in &addresses {
            data.extend(address.to_bytes());
        }
        let owner = Pubkey::from_str_const("AddressLookupTab1e1111111111111111111111111");
        self.ledger.accounts.insert(key, Account::new(owner, data));
        AddressLookupTableAccount { key, addresses }
    }

    /// It holds nothing, and gives no bytes.
    pub(crate) fn dry_run(&mut self, action: &str, body: &Value) -> Result<Value, ApiError> {
        let build = self.build(action, body)?;
        let transaction = self.compile(&build)?;
        let succeeds = self.machine.run(&self.ledger, &transaction).is_ok();
        let signers = transaction
            .message
            .static_account_keys()
            .iter()
            .take(transaction.signatures.len());
        let signers: Vec<_> = signers.map(Pubkey::to_string).collect();
        let mut effects = Vec::new();
        for instruction in &build.instructions {
            let program = instruction.program_id;
            if program != MARKETPLACE && program != COMPUTE_BUDGET {
                effects.push(json!({"type": "other", "program": program.to_string()}));
            }
        }
        let simulation = if build.deal.is_purchase() {
            json!({"success": succeeds})
        } else {
            "succeeded".into()
        };
        Ok(json!({
            "dry_run": true,
            "effects": effects,
            "fee_payer": signers[0],
            "signers_required": signers,
            "simulation": simulation,
            "guard": build.guard,
            "cap_impact": {"reserved": false},
        }))
    }
}
