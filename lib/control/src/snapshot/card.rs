//! One card, from the best source that answers.

use std::collections::HashMap;

use engine::Situation;
use ingest::EventBatch;
use market::{
    Address, Bid, CardState, Change, Context, Observation, Reread, Sale, Source, time::Timestamp,
};
use store::{Store, StoreError};
use venues::{
    VenueError,
    collectorcrypt::CollectorCrypt,
    solana::{Node, Urgency, reread},
};

use super::MarketSnapshot;
use crate::{ControlError, Setup};

/// A card, with all else that a rule may rest on.
pub struct CardReport {
    pub mint: Address,
    pub state: CardState,
    pub context: Context,
}

impl CardReport {
    pub fn situation(&self, now: Timestamp) -> Situation<'_> {
        Situation {
            mint: self.mint,
            state: &self.state,
            context: &self.context,
            now,
        }
    }

    /// Highest first, funded or not.
    pub fn open_bids(&self, now: Timestamp) -> Vec<&Bid> {
        let mut bids = self.state.bids.open();
        bids.retain(|bid| bid.offer.expires_at.is_none_or(|expiry| expiry > now));
        bids
    }
}

/// One card as the chain and Collector Crypt show it now. With the chain off or failing, as a run
/// last stored it. `note` hears what the user should know about the answer.
pub async fn look_up_card(
    setup: &Setup,
    mint: Address,
    note: impl Fn(String),
) -> Result<CardReport, ControlError> {
    let store = setup.existing_store().await?;
    let stored = match &store {
        Some(store) => store.known_card(mint).await?,
        None => None,
    };
    let http = net::http::client()?;
    let mut snapshot = MarketSnapshot::new(&setup.wallets);

    let mut is_from_chain = false;
    if setup.solana.enabled {
        let node = Node::new(http.clone(), &setup.solana);
        match read_from_chain(&mut snapshot, &node, mint).await {
            Ok(()) => is_from_chain = true,
            Err(error) => note(format!(
                "the chain cannot be read, so this is from a slower source: {error}"
            )),
        }
    }
    if let Some(store) = &store {
        if is_from_chain {
            add_other_bids(&mut snapshot, store, mint).await?;
        } else if let Some(state) = &stored
            && !state.is_empty()
        {
            let context = setup.stored_context(store).await?;
            return Ok(CardReport {
                mint,
                state: state.clone(),
                context,
            });
        }
    }

    let mut facts = stored.as_ref().map(|state| state.card.clone());
    let has_name = facts.as_ref().is_some_and(|card| card.name.is_some());
    if setup.collectorcrypt.enabled && !(is_from_chain && has_name) {
        let client = CollectorCrypt::new(http, &setup.collectorcrypt);
        let batch = read_from_collectorcrypt(&client, mint).await?;
        facts = batch
            .observations
            .first()
            .and_then(|seen| seen.card.clone());
        if !is_from_chain {
            snapshot.take_in(batch);
        }
    }

    let on_market = snapshot.card(mint).cloned();
    if on_market.is_none() && facts.is_none() {
        let why = format!("no source that is switched on knows a card {mint}");
        return Err(ControlError::not_found(why));
    }
    let mut state = on_market.unwrap_or_default();
    state.card = facts.unwrap_or_default();
    state.holding = stored.and_then(|stored| stored.holding);
    Ok(CardReport {
        mint,
        state,
        context: snapshot.context(),
    })
}

/// The card's latest sales that a run has seen, newest first.
pub async fn past_sales(
    setup: &Setup,
    mint: Address,
) -> Result<Vec<(Timestamp, Sale)>, ControlError> {
    match setup.existing_store().await? {
        Some(store) => Ok(store.sales_of(mint).await?),
        None => Ok(Vec::new()),
    }
}

/// Reads the card's asks and bids, and whether each seller still owns it.
async fn read_from_chain(
    snapshot: &mut MarketSnapshot,
    node: &Node,
    mint: Address,
) -> Result<(), VenueError> {
    snapshot.read_chain(node, Some(mint)).await?;
    let Some(state) = snapshot.card(mint) else {
        return Ok(());
    };
    let mut owner_checks = Vec::new();
    for listing in &state.listings {
        owner_checks.push(Reread {
            mint,
            seller: listing.seller,
            bidders: Vec::new(),
            min_slot: 0,
            standing: true,
        });
    }
    let answers = reread(node, &owner_checks, &HashMap::new(), Urgency::Now).await?;
    snapshot.observe_all(answers);
    Ok(())
}

/// Only this card's bids were read, so what else an escrow backs is known only from a run.
async fn add_other_bids(
    snapshot: &mut MarketSnapshot,
    store: &Store,
    mint: Address,
) -> Result<(), StoreError> {
    let Some(state) = snapshot.card(mint) else {
        return Ok(());
    };
    let bids: Vec<Bid> = state.bids.open().into_iter().cloned().collect();
    let bidders: Vec<_> = bids.iter().map(|bid| bid.offer.bidder).collect();
    let committed = store.commitments(&bidders).await?;
    for Bid {
        mut offer, slot, ..
    } in bids
    {
        let Some(sum) = committed.get(&offer.bidder) else {
            continue;
        };
        offer.funding.other_bids = Some(sum.saturating_sub(offer.price));
        let mut seen = Observation::new(mint, Source::Chain, Timestamp::now(), Change::Bid(offer));
        seen.slot = slot.unwrap_or_default();
        snapshot.observe(seen);
    }
    Ok(())
}

async fn read_from_collectorcrypt(
    client: &CollectorCrypt,
    mint: Address,
) -> Result<EventBatch, ControlError> {
    let mut batch = EventBatch::default();
    if let Some((row, as_of)) = client.card_with_listing(mint).await? {
        batch.add_collectorcrypt_row(&row, as_of, None);
    }
    if let Some(parked) = batch.parked.pop() {
        let why = format!(
            "Collector Crypt's record of {mint} cannot be read: {}",
            parked.cause
        );
        return Err(ControlError::unavailable(why));
    }
    Ok(batch)
}
