//! An engine that is fed once, for the commands that look at the market and exit.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, bail};
use engine::{Bands, Engine, Input, Output, RuleSet};
use ingest::{EventBatch, chain};
use market::{Address, Card, CardState, Change, Event, Observation, Source, time::Timestamp};
use store::Store;
use venues::{
    VenueError,
    collectorcrypt::CollectorCrypt,
    solana::{Node, Urgency},
};

use crate::config::Config;

pub struct MarketSnapshot {
    pub engine: Engine,
    pub output: Output,
    pub skipped: usize,
}

impl Default for MarketSnapshot {
    fn default() -> Self {
        Self {
            engine: Engine::new(Arc::default()),
            output: Output::default(),
            skipped: 0,
        }
    }
}

impl MarketSnapshot {
    pub fn step(&mut self, input: impl Into<Input>) {
        self.engine.step(Timestamp::now(), input, &mut self.output);
    }

    pub fn take_in(&mut self, batch: EventBatch) {
        self.skipped += batch.skipped.len();
        batch
            .events
            .into_iter()
            .chain(batch.observations.into_iter().map(Into::into))
            .for_each(|event| self.step(event));
    }

    fn add_facts(&mut self, mint: Address, card: Card) {
        self.step(Observation {
            card: Some(card),
            ..Observation::new(
                mint,
                Source::CollectorCrypt,
                Timestamp::now(),
                Change::Facts,
            )
        });
    }

    /// Adds the chain's asks and bids, which outrank what has been seen so far.
    pub async fn read_chain(
        &mut self,
        node: &Node,
        mint: Option<Address>,
    ) -> Result<(), VenueError> {
        let book = self
            .engine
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

    /// Adds what a run has stored: the facts of cards that have none, and which cards are the
    /// user's.
    pub async fn consult(&mut self, store: &Store) -> anyhow::Result<()> {
        for (mint, state) in store.held_cards().await? {
            let wallet = state.holding.and_then(|holding| holding.wallet);
            self.step(Observation::new(
                mint,
                Source::CollectorCrypt,
                Timestamp::now(),
                Change::Held { wallet },
            ));
        }
        let bare: Vec<_> = self
            .engine
            .cards()
            .filter(|(_, state)| state.card.name.is_none())
            .map(|(mint, _)| mint)
            .collect();
        store
            .cards(&bare)
            .await?
            .into_iter()
            .for_each(|(mint, card)| self.add_facts(mint, card));
        Ok(())
    }

    /// Runs the rules over the finished book, so that nothing alerts on a price that a later page
    /// replaced.
    pub async fn apply(&mut self, rules: RuleSet, node: Option<&Node>) -> Result<(), VenueError> {
        let rules = Arc::new(rules);
        self.step(Input::Rules {
            id: String::new(),
            rules: rules.clone(),
        });
        while let Some(node) = node.filter(|_| !self.output.requests.is_empty()) {
            let requests = std::mem::take(&mut self.output.requests);
            let answers = chain::reread(node, &requests, &HashMap::new(), Urgency::Now).await?;
            self.take_in(answers.into());
            // The engine's own retries would go on for ever.
            self.output.requests.retain(|again| {
                !requests.iter().any(|asked| {
                    (asked.mint, asked.seller, &asked.bidders)
                        == (again.mint, again.seller, &again.bidders)
                })
            });
        }
        let bands = Bands::default().redraw(
            &rules,
            &self.engine.context().wallets,
            self.engine.cards(),
            |_| None,
        );
        bands.into_iter().for_each(|band| self.step(band));
        Ok(())
    }

    /// One card as the chain and Collector Crypt show it now. With those off or failing, as a run
    /// last stored it.
    pub async fn of_card(
        config: &Config,
        mint: Address,
    ) -> anyhow::Result<(CardState, market::Context)> {
        let store = config.existing_store().await?;
        let (mut survey, http) = (Self::default(), net::http::client()?);
        survey.step(Event::Wallets(config.wallets.clone()));
        let (mut card, mut stored) = (None, None);
        if let Some(store) = &store {
            stored = store.card_state(mint).await?;
            card = stored
                .as_ref()
                .map(|state| state.card.clone())
                .or(store.cards(&[mint]).await?.remove(&mint));
        }
        let mut failure = None;
        if config.solana.enabled {
            let node = Node::new(http.clone(), &config.solana);
            failure = survey.read_card(&node, mint, store.as_ref()).await?.err();
        }
        let is_live = config.solana.enabled && failure.is_none();
        if let Some(error) = failure {
            anstream::eprintln!(
                "the chain cannot be read, so this is from a slower source: {error}"
            );
        }
        if let Some((store, state)) = store.as_ref().zip(stored.clone()).filter(|_| !is_live) {
            return Ok((state, store.context().await?));
        }
        if config.collectorcrypt.enabled
            && (!is_live || card.as_ref().is_none_or(|card| card.name.is_none()))
        {
            let row = CollectorCrypt::new(http, &config.collectorcrypt)
                .card_with_listing(mint)
                .await?;
            let mut batch = EventBatch::default();
            if let Some((row, as_of)) = row {
                batch.add_collectorcrypt_row(&row, as_of, None);
            }
            if let Some(parked) = batch.parked.pop() {
                bail!(
                    "Collector Crypt's record of {mint} cannot be read: {}",
                    parked.cause
                );
            }
            card = batch
                .observations
                .first()
                .and_then(|seen| seen.card.clone());
            if !is_live {
                survey.take_in(batch);
            }
        }
        let found = survey
            .engine
            .card(mint)
            .cloned()
            .or_else(|| card.is_some().then(CardState::default));
        let mut state =
            found.with_context(|| format!("no source that is switched on knows a card {mint}"))?;
        state.card = card.unwrap_or_default();
        state.holding = stored.and_then(|stored| stored.holding);
        Ok((state, survey.engine.context().clone()))
    }

    /// The inner error is the node's.
    async fn read_card(
        &mut self,
        node: &Node,
        mint: Address,
        store: Option<&Store>,
    ) -> anyhow::Result<Result<(), VenueError>> {
        if let Err(error) = self.read_chain(node, Some(mint)).await {
            return Ok(Err(error));
        }
        let state = self.engine.card(mint).cloned().unwrap_or_default();
        let owners = state.listings.iter().map(|listing| market::Reread {
            mint,
            seller: listing.seller,
            bidders: Vec::new(),
            min_slot: 0,
            standing: true,
        });
        let mut answers = match chain::reread(
            node,
            &owners.collect::<Vec<_>>(),
            &HashMap::new(),
            Urgency::Now,
        )
        .await
        {
            Ok(answers) => answers,
            Err(error) => return Ok(Err(error)),
        };
        // Only this card's bids were read, so what else an escrow backs is known only from a run.
        let bidders: Vec<_> = state.bids.iter().map(|bid| bid.offer.bidder).collect();
        let committed = if let Some(store) = store {
            store.commitments(&bidders).await?
        } else {
            HashMap::new()
        };
        for mut bid in state.bids {
            bid.offer.funding.other_bids = committed
                .get(&bid.offer.bidder)
                .map(|sum| sum.saturating_sub(bid.offer.price));
            answers.push(Observation {
                slot: bid.slot,
                ..Observation::new(
                    mint,
                    Source::Chain,
                    Timestamp::now(),
                    Change::Bid(bid.offer),
                )
            });
        }
        self.take_in(answers.into());
        Ok(Ok(()))
    }
}
