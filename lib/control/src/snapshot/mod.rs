//! The market at one moment, for the commands that look at it and exit.

mod card;
mod page;

use std::{collections::HashMap, sync::Arc};

pub use card::{CardReport, look_up_card, past_sales};
use engine::{OfflineRun, RuleSet};
use ingest::{EventBatch, chain};
use market::{
    Address, Alert, CardState, Change, Context, Event, Observation, Reread, Source, time::Timestamp,
};
pub(crate) use page::read_page;
use store::{Store, StoreError};
use venues::{
    VenueError,
    solana::{Node, Urgency, reread},
};

/// One engine sees every card.
const PARTITION: u32 = 0;

/// An engine that is fed once: first the book, and then the rules.
pub(crate) struct MarketSnapshot {
    run: OfflineRun,
    /// How many rows were not offered by their owner in USDC.
    pub skipped: usize,
}

impl MarketSnapshot {
    pub fn new(wallets: &[Address]) -> Self {
        let mut snapshot = Self {
            run: OfflineRun::new(Arc::default()),
            skipped: 0,
        };
        snapshot.step(Event::Wallets(wallets.to_vec()));
        snapshot
    }

    pub fn take_in(&mut self, batch: EventBatch) {
        self.skipped += batch.skipped.len();
        for event in batch.events {
            self.step(event);
        }
        self.observe_all(batch.observations);
    }

    /// Adds the chain's asks and bids, which outrank what has been seen so far.
    pub async fn read_chain(
        &mut self,
        node: &Node,
        mint: Option<Address>,
    ) -> Result<(), VenueError> {
        let book = self
            .cards()
            .map(|(mint, state)| (mint, state.clone()))
            .collect();
        let (batch, _) = chain::survey(node, mint, &book).await?;
        self.take_in(batch);
        self.step(Event::Chain {
            healthy: true,
            connected: true,
        });
        Ok(())
    }

    /// Adds what a run has stored: which cards are the user's, the facts of cards that have none,
    /// and the cards that `rules` name as targets.
    pub async fn consult(&mut self, store: &Store, rules: &RuleSet) -> Result<(), StoreError> {
        for (mint, state) in store.held_cards().await? {
            let wallet = state.holding.and_then(|holding| holding.wallet);
            self.observe(from_catalogue(mint, Change::Held { wallet }));
        }

        let nameless: Vec<_> = self
            .cards()
            .filter(|(_, state)| state.card.name.is_none())
            .map(|(mint, _)| mint)
            .collect();
        for (mint, card) in store.cards(&nameless).await? {
            let mut facts = from_catalogue(mint, Change::Facts);
            facts.card = Some(card);
            self.observe(facts);
        }

        let targets = store.cards(&rules.target_mints()).await?;
        self.run.know_targets(targets);
        Ok(())
    }

    /// Runs the rules over the finished book. With a node, matches are first checked on chain.
    pub async fn apply(
        &mut self,
        rules: Arc<RuleSet>,
        node: Option<&Node>,
    ) -> Result<(), VenueError> {
        self.run.adopt_rules(Timestamp::now(), rules);
        if let Some(node) = node {
            self.answer_rereads(node).await?;
        }
        self.run.draw_bands(Timestamp::now());
        Ok(())
    }

    pub fn take_alerts(&mut self) -> Vec<Alert> {
        self.run.take_alerts()
    }

    pub fn cards(&self) -> impl Iterator<Item = (Address, &CardState)> {
        self.run.cards()
    }

    pub fn count_listings(&self) -> usize {
        self.cards()
            .filter(|(_, state)| state.best_ask().is_some())
            .count()
    }

    pub fn card(&self, mint: Address) -> Option<&CardState> {
        self.run.engine(PARTITION)?.card(mint)
    }

    pub fn context(&self) -> Context {
        match self.run.engine(PARTITION) {
            Some(engine) => engine.context().clone(),
            None => Context::default(),
        }
    }

    async fn answer_rereads(&mut self, node: &Node) -> Result<(), VenueError> {
        let mut requests = self.run.take_rereads();
        while !requests.is_empty() {
            let answers = reread(node, &requests, &HashMap::new(), Urgency::Now).await?;
            self.observe_all(answers);

            // The engine's own retries would go on for ever.
            let mut further = self.run.take_rereads();
            further.retain(|request| !requests.iter().any(|asked| asks_the_same(asked, request)));
            requests = further;
        }
        Ok(())
    }

    fn observe_all(&mut self, observations: Vec<Observation>) {
        for observation in observations {
            self.observe(observation);
        }
    }

    fn observe(&mut self, observation: Observation) {
        self.step(Event::Observation(Box::new(observation)));
    }

    fn step(&mut self, event: Event) {
        self.run.step(PARTITION, Timestamp::now(), event);
    }
}

fn from_catalogue(mint: Address, change: Change) -> Observation {
    Observation::new(mint, Source::CollectorCrypt, Timestamp::now(), change)
}

fn asks_the_same(a: &Reread, b: &Reread) -> bool {
    a.mint == b.mint && a.seller == b.seller && a.bidders == b.bidders
}
