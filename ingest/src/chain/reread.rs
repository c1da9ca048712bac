//! Answers the engine's requests to see a card's ask, owner, bids and funding as they stand in one
//! slot.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use market::{Address, Change, Funding, Observation, RemovalReason, Reread, Usdc};
use net::retry;
use tokio::sync::{Mutex, mpsc};
use venues::{
    VenueError,
    solana::{
        Node, Urgency,
        accounts::{Account, ProgramAccount},
        addresses,
        addresses::USDC,
    },
};

use super::{
    funds::spendable,
    mirror::{ask_of, offer_of, removal, sighting},
    owners::is_held_elsewhere,
};
use crate::{EventPublisher, Result};

/// The engine asks again after 5 seconds, so these cover only a passing fault.
const TRIES: u32 = 4;
/// So that one slow call holds up no other card.
const CALLS_AT_ONCE: usize = 4;
const ACCOUNTS_PER_PARTY: usize = 3;

/// An address, and what the node has there.
type Found = (Address, Option<Account>);

fn count_accounts(request: &Reread) -> usize {
    ACCOUNTS_PER_PARTY * (usize::from(request.seller.is_some()) + request.bidders.len())
}

/// For the seller: the listing, and the two places where a card's owner can show. Then for each
/// bidder: the offer, the escrow and its USDC account.
fn accounts_of(request: &Reread) -> Vec<Address> {
    let mint = request.mint;
    let mut accounts = Vec::new();
    if let Some(seller) = request.seller {
        accounts.extend([
            addresses::listing(mint, seller),
            mint,
            addresses::token_account(seller, mint),
        ]);
    }
    for bidder in &request.bidders {
        let escrow = addresses::escrow(*bidder);
        accounts.extend([
            addresses::offer(mint, *bidder),
            escrow,
            addresses::token_account(escrow, USDC),
        ]);
    }
    accounts
}

/// How many of the requests fit in one call. The first always counts, since a card's accounts are
/// asked for together.
fn fitting_one_call<'a>(requests: impl Iterator<Item = &'a Reread>, node: &Node) -> usize {
    let mut keys = 0;
    let fitting = requests.take_while(|request| {
        let is_first = keys == 0;
        keys += count_accounts(request);
        is_first || keys <= node.keys_per_call()
    });
    fitting.count()
}

fn decode((address, account): &Found) -> Option<ProgramAccount> {
    account.as_ref()?.decode(*address).ok()
}

/// One call's worth of answers.
struct Answers<'a> {
    node: &'a Node,
    urgency: Urgency,
    slot: u64,
    committed: &'a HashMap<Address, Usdc>,
}

impl Answers<'_> {
    async fn on_ask(
        &self,
        seller: Address,
        found: &[Found; 3],
    ) -> std::result::Result<Change, VenueError> {
        let [listing, proofs @ ..] = found;
        let Some(ProgramAccount::Listing(listing)) = decode(listing) else {
            return Ok(removal(Some(seller), RemovalReason::Unknown));
        };
        let mut proofs = proofs.iter().filter_map(|(_, proof)| proof.as_ref());
        let is_proven = proofs.any(|proof| proof.proves_owner(seller, listing.mint));
        if is_proven || is_held_elsewhere(self.node, &listing, self.slot, self.urgency).await? {
            return Ok(Change::Ask(ask_of(&listing)));
        }
        Ok(removal(Some(seller), RemovalReason::Transferred))
    }

    fn on_bid(&self, bidder: Address, [offer, escrow, (_, funds)]: &[Found; 3]) -> Change {
        let Some(ProgramAccount::Offer(terms)) = decode(offer) else {
            return Change::BidClosed { bidder };
        };
        let tracked = match decode(escrow) {
            Some(ProgramAccount::Escrow { balance, .. }) => balance,
            _ => Usdc::ZERO,
        };
        let funding = Funding {
            available: tracked.min(spendable(funds.as_ref(), escrow.0)),
            other_bids: self
                .committed
                .get(&bidder)
                .map(|sum| sum.saturating_sub(terms.price)),
            slot: self.slot,
        };
        Change::Bid(offer_of(offer.0, &terms, funding))
    }
}

/// Cards share calls. `committed` is the sum of each wallet's bids.
pub async fn reread(
    node: &Node,
    mut requests: &[Reread],
    committed: &HashMap<Address, Usdc>,
    urgency: Urgency,
) -> std::result::Result<Vec<Observation>, VenueError> {
    let mut observations = Vec::new();
    while !requests.is_empty() {
        let (batch, rest) = requests.split_at(fitting_one_call(requests.iter(), node));
        requests = rest;
        let addresses: Vec<_> = batch.iter().flat_map(accounts_of).collect();
        let min_slot = batch
            .iter()
            .map(|request| request.min_slot)
            .max()
            .unwrap_or_default();
        let read = retry::up_to(TRIES, || node.accounts(&addresses, min_slot, urgency)).await?;

        let answers = Answers {
            node,
            urgency,
            slot: read.slot,
            committed,
        };
        let found: Vec<Found> = addresses.into_iter().zip(read.value).collect();
        let mut parties = found.as_chunks::<ACCOUNTS_PER_PARTY>().0.iter();
        for request in batch {
            let mut changes = Vec::new();
            if let Some(seller) = request.seller
                && let Some(accounts) = parties.next()
            {
                changes.push(answers.on_ask(seller, accounts).await?);
            }
            for (bidder, accounts) in request.bidders.iter().zip(&mut parties) {
                changes.push(answers.on_bid(*bidder, accounts));
            }
            observations.push(sighting(request.mint, read.slot, Change::Reread(changes)));
        }
    }
    Ok(observations)
}

/// Answers one queue of requests. Live deals and standing matches each have their own.
pub struct Rereader {
    pub node: Node,
    pub publisher: EventPublisher,
    pub urgency: Urgency,
    pub requests: Mutex<mpsc::Receiver<Reread>>,
}

impl Rereader {
    pub async fn run(&self) -> Result<()> {
        let batches = stream::unfold(Vec::new(), |mut waiting| async {
            let batch = self.next_batch(&mut waiting).await?;
            Some((batch, waiting))
        });
        batches
            .map(Ok)
            .try_for_each_concurrent(CALLS_AT_ONCE, |batch| self.answer(batch))
            .await
    }

    /// The newest requests that fit in one call. Nothing once the rules have stopped.
    async fn next_batch(&self, waiting: &mut Vec<Reread>) -> Option<Vec<Reread>> {
        let mut requests = self.requests.lock().await;
        if waiting.is_empty() {
            waiting.push(requests.recv().await?);
        }
        while let Ok(request) = requests.try_recv() {
            waiting.push(request);
        }
        // The engine asks again while it waits, and only a card's latest request counts.
        let mut mints = foldhash::HashSet::default();
        waiting.reverse();
        waiting.retain(|request| mints.insert(request.mint));
        waiting.reverse();
        let count = fitting_one_call(waiting.iter().rev(), &self.node);
        Some(waiting.split_off(waiting.len() - count))
    }

    async fn answer(&self, batch: Vec<Reread>) -> Result<()> {
        let bidders: Vec<_> = batch
            .iter()
            .flat_map(|request| request.bidders.clone())
            .collect();
        let committed = self.publisher.store.commitments(&bidders).await?;
        match reread(&self.node, &batch, &committed, self.urgency).await {
            Ok(answers) => self.publisher.deliver(answers).await,
            // The engine asks again, and health tells of calls that keep failing.
            Err(error) => {
                tracing::debug!("some alerts wait for a read of the chain: {error}");
                Ok(())
            }
        }
    }
}
