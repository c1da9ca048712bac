//! The market itself. Each action here shows up in every venue that would see it.

mod bids;
mod card;
mod listings;
mod marketplace;
mod proposals;
mod wallet;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

pub(crate) use card::Card;
use serde_json::Value;
use solana_keypair::Keypair;
use solana_pubkey::Pubkey;
use solana_signer::Signer;

use crate::{
    CardSpec, Faults, Options, Standard, USD, address,
    cdn::Cdn,
    chain::{Account, Call, Ledger, Machine, program},
    grailswap::{self, Attempts},
    limit::Limit,
};

#[derive(Clone)]
pub(crate) struct Shared(Arc<Mutex<World>>);

impl Shared {
    pub fn new(world: World) -> Self {
        Self(Arc::new(Mutex::new(world)))
    }

    /// A test that panics while it holds the lock must not stop the servers.
    pub fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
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
    pub(crate) attempts: Attempts,
    pub(crate) options: Options,
    pub(crate) ledger: Ledger,
    pub(crate) node_limits: HashMap<String, Limit>,
    /// How often each of the node's methods has been called.
    pub(crate) node_calls: HashMap<String, usize>,
    pub(crate) cards: BTreeMap<Pubkey, Card>,
    pub(crate) grailswap: grailswap::Venue,
    pub(crate) cdn: Cdn,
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
            attempts: Attempts::default(),
            ledger: Ledger::new(),
            node_limits: HashMap::new(),
            node_calls: HashMap::new(),
            faults: Faults::default(),
            requests: Vec::new(),
            cards: BTreeMap::new(),
            grailswap: grailswap::Venue::new(&options),
            cdn: Cdn::new(&options),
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
        let mint = address(&format!("card {number}"));
        let owner = address(&format!("collector {}", number % 40));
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
        let holder = address(&format!("holder of {mint}"));
        card.odd_holder = Some(holder);
        self.put(program::token_account(owner, mint, 0));
        let (_, account) = program::token_account(owner, mint, 1);
        self.put((holder, account));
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
            Standard::Core => {
                self.put(program::core_asset(mint, to, collection));
            }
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
        let mut accounts = Vec::new();
        for &(position, key) in placed {
            if accounts.len() <= position {
                accounts.resize(position + 1, Pubkey::default());
            }
            accounts[position] = key;
        }
        let call = Call {
            name: name.into(),
            accounts,
            amount,
        };
        self.ledger.commit(vec![call], None)
    }

    pub fn revalue(&mut self, mint: Pubkey, insured: u64) {
        if let Some(card) = self.cards.get_mut(&mint) {
            card.spec.insured = Some(insured);
        }
    }

    /// Puts any JSON on GrailSwap's feed.
    pub fn publish(&mut self, event: Value) {
        self.grailswap.publish(event);
    }

    /// What 20 failed deliveries in a row do.
    pub fn disable_webhooks(&self) {
        self.grailswap.webhooks.disable_all();
    }

    pub fn expire_blockhashes(&mut self) {
        self.ledger.outlive_blockhashes();
    }
}
