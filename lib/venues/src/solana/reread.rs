//! Reads a card's ask, owner, bids and funding as they stand in one slot.

use std::collections::HashMap;

use market::{Address, Change, Funding, Observation, RemovalReason, Reread, Usdc};
use net::retry;

use super::{
    accounts::{Account, ProgramAccount},
    addresses::{self, USDC},
    limits::Urgency,
    node::Node,
    orders::{self, ACCOUNTS_PER_PARTY, TRIES},
};
use crate::Result;

/// Answers each request with one observation. Cards share calls. `committed` is the sum of each
/// wallet's bids.
pub async fn reread(
    node: &Node,
    mut requests: &[Reread],
    committed: &HashMap<Address, Usdc>,
    urgency: Urgency,
) -> Result<Vec<Observation>> {
    let mut observations = Vec::new();
    while !requests.is_empty() {
        let count = orders::fitting_one_call(requests.iter(), node);
        let (batch, rest) = requests.split_at(count);
        requests = rest;
        observations.extend(read_batch(node, batch, committed, urgency).await?);
    }
    Ok(observations)
}

async fn read_batch(
    node: &Node,
    batch: &[Reread],
    committed: &HashMap<Address, Usdc>,
    urgency: Urgency,
) -> Result<Vec<Observation>> {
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
    let found: Vec<Found> = addresses
        .into_iter()
        .zip(read.value)
        .map(|(address, account)| Found { address, account })
        .collect();
    let mut parties = found.as_chunks::<ACCOUNTS_PER_PARTY>().0.iter();
    let mut observations = Vec::new();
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
        let change = Change::Reread(changes);
        observations.push(orders::observation(request.mint, answers.slot, change));
    }
    Ok(observations)
}

/// For the seller: the listing, and the two places where a card's owner can show. Then for each
/// bidder: the offer, the escrow and its USDC account.
fn accounts_of(request: &Reread) -> Vec<Address> {
    let mint = request.mint;
    let mut accounts = Vec::new();
    if let Some(seller) = request.seller {
        accounts.push(addresses::listing(mint, seller));
        accounts.push(mint);
        accounts.push(addresses::token_account(seller, mint));
    }
    for bidder in &request.bidders {
        let escrow = addresses::escrow(*bidder);
        accounts.push(addresses::offer(mint, *bidder));
        accounts.push(escrow);
        accounts.push(addresses::token_account(escrow, USDC));
    }
    accounts
}

/// An address, and what the node has there.
struct Found {
    address: Address,
    account: Option<Account>,
}

impl Found {
    fn decode(&self) -> Option<ProgramAccount> {
        self.account.as_ref()?.decode(self.address).ok()
    }
}

/// One call's worth of answers.
struct Answers<'a> {
    node: &'a Node,
    urgency: Urgency,
    slot: u64,
    committed: &'a HashMap<Address, Usdc>,
}

impl Answers<'_> {
    async fn on_ask(&self, seller: Address, found: &[Found; ACCOUNTS_PER_PARTY]) -> Result<Change> {
        let [listing, proofs @ ..] = found;
        let Some(ProgramAccount::Listing(listing)) = listing.decode() else {
            return Ok(orders::removal(Some(seller), RemovalReason::Unknown));
        };
        let is_proven = proofs
            .iter()
            .filter_map(|proof| proof.account.as_ref())
            .any(|proof| proof.proves_owner(seller, listing.mint));
        if is_proven
            || orders::is_held_elsewhere(self.node, &listing, self.slot, self.urgency).await?
        {
            return Ok(Change::Ask(orders::ask_of(&listing)));
        }
        Ok(orders::removal(Some(seller), RemovalReason::Transferred))
    }

    fn on_bid(&self, bidder: Address, found: &[Found; ACCOUNTS_PER_PARTY]) -> Change {
        let [offer, escrow, funds] = found;
        let Some(ProgramAccount::Offer(terms)) = offer.decode() else {
            return Change::BidClosed { bidder };
        };
        let tracked = match escrow.decode() {
            Some(ProgramAccount::Escrow { balance, .. }) => balance,
            _ => Usdc::ZERO,
        };
        let held = orders::spendable(funds.account.as_ref(), escrow.address);
        let all_bids = self.committed.get(&bidder);
        let funding = Funding {
            available: tracked.min(held),
            other_bids: all_bids.map(|sum| sum.saturating_sub(terms.price)),
            slot: self.slot,
        };
        Change::Bid(orders::offer_of(offer.address, &terms, funding))
    }
}
