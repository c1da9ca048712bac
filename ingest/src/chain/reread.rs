//! Answers the engine's requests to see a card's ask, owner, bids and funding as they stand in one slot.

use std::collections::HashMap;

use market::{Address, Change, Funding, Observation, RemovalReason, Reread, Usdc};
use tokio::sync::{Mutex, mpsc};
use venues::{
    VenueError, retry,
    solana::{
        MAX_ACCOUNTS, Node, Urgency,
        accounts::{Account, ProgramAccount},
        addresses::{self, USDC},
    },
};

use super::{
    mirror::{ask_of, offer_of, removal, sighting},
    snapshot::spendable,
};
use crate::{Result, Sink};

/// The engine asks again after 5 seconds, so these cover only a node that is a moment behind.
const TRIES: u32 = 3;

/// Three accounts for the seller: the listing, and the two places where a card's owner can show. Then three for each
/// bidder: the offer, the escrow and its USDC account.
fn accounts_of(request: &Reread) -> Vec<Address> {
    let mint = request.mint;
    let of_seller =
        request.seller.map(|seller| [addresses::listing(mint, seller), mint, addresses::token_account(seller, mint)]);
    let of_bidder = |bidder: &Address| {
        let escrow = addresses::escrow(*bidder);
        [addresses::offer(mint, *bidder), escrow, addresses::token_account(escrow, USDC)]
    };
    of_seller.into_iter().chain(request.bidders.iter().map(of_bidder)).flatten().collect()
}

fn answer(
    request: &Reread,
    slot: u64,
    found: &[(Address, Option<Account>)],
    committed: &HashMap<Address, Usdc>,
) -> Observation {
    let decode = |(address, account): &(Address, Option<Account>)| account.as_ref()?.decode(*address).ok();
    let mut triples = found.as_chunks::<3>().0.iter();
    let mut changes = Vec::new();
    if let Some((seller, [listing, proofs @ ..])) = request.seller.and_then(|seller| Some((seller, triples.next()?))) {
        let owns =
            proofs.iter().filter_map(|(_, proof)| proof.as_ref()).any(|proof| proof.proves_owner(seller, request.mint));
        changes.push(match decode(listing) {
            Some(ProgramAccount::Listing(listing)) if owns => Change::Ask(ask_of(&listing)),
            Some(ProgramAccount::Listing(_)) => removal(Some(seller), RemovalReason::Transferred),
            _ => removal(Some(seller), RemovalReason::Unknown),
        });
    }
    for (&bidder, [offer, escrow, (_, funds)]) in request.bidders.iter().zip(triples) {
        let Some(ProgramAccount::Offer(terms)) = decode(offer) else {
            changes.push(Change::BidClosed { bidder });
            continue;
        };
        let tracked =
            if let Some(ProgramAccount::Escrow { balance, .. }) = decode(escrow) { balance } else { Usdc::ZERO };
        let other_bids = committed.get(&bidder).map(|sum| sum.saturating_sub(terms.price));
        let funding = Funding { available: tracked.min(spendable(funds.as_ref(), escrow.0)), other_bids, slot };
        changes.push(Change::Bid(offer_of(offer.0, &terms, funding)));
    }
    sighting(request.mint, slot, Change::Reread(changes))
}

/// Cards share calls, but one card is never split between two. `committed` is the sum of each wallet's bids.
pub async fn reread(
    node: &Node,
    requests: &[Reread],
    committed: &HashMap<Address, Usdc>,
) -> std::result::Result<Vec<Observation>, VenueError> {
    let mut planned =
        requests.iter().map(|request| (request, accounts_of(request))).collect::<Vec<_>>().into_iter().peekable();
    let mut answers = Vec::new();
    while planned.peek().is_some() {
        let (mut call, mut addresses) = (Vec::new(), Vec::new());
        while let Some((request, accounts)) =
            planned.next_if(|(_, more)| addresses.is_empty() || addresses.len() + more.len() <= MAX_ACCOUNTS)
        {
            call.push((request, addresses.len()..addresses.len() + accounts.len()));
            addresses.extend(accounts);
        }
        let min_slot = call.iter().map(|(request, _)| request.min_slot).max().unwrap_or_default();
        let read = node.accounts(&addresses, min_slot, Urgency::Now).await?;
        let found: Vec<_> = addresses.into_iter().zip(read.value).collect();
        answers.extend(call.into_iter().map(|(request, part)| answer(request, read.slot, &found[part], committed)));
    }
    Ok(answers)
}

pub struct Rereader {
    pub node: Node,
    pub sink: Sink,
    pub requests: Mutex<mpsc::Receiver<Reread>>,
}

impl Rereader {
    pub async fn run(&self) -> Result<()> {
        let (mut requests, mut waiting, mut failures) = (self.requests.lock().await, Vec::<Reread>::new(), 0);
        loop {
            if waiting.is_empty() && requests.recv_many(&mut waiting, 1).await == 0 {
                return Ok(());
            }
            waiting.extend(std::iter::from_fn(|| requests.try_recv().ok()));
            // The newest go first, so that a live deal does not wait behind a snapshot's standing ones.
            let mut mints = foldhash::HashSet::default();
            waiting.reverse();
            waiting.retain(|request| mints.insert(request.mint));
            waiting.reverse();
            let batch = waiting.split_off(waiting.len().saturating_sub(MAX_ACCOUNTS / 6));
            let bidders: Vec<_> = batch.iter().flat_map(|request| request.bidders.clone()).collect();
            match reread(&self.node, &batch, &self.sink.store.commitments(&bidders).await?).await {
                Ok(answers) => {
                    failures = 0;
                    self.sink.deliver(answers).await?;
                }
                Err(error) => {
                    failures += 1;
                    match failures {
                        TRIES => tracing::warn!("some alerts wait for a read of the chain, which is failing: {error}"),
                        ..TRIES => waiting.extend(batch),
                        _ => {}
                    }
                    tokio::time::sleep(retry::delay(failures.min(TRIES), error.retry_after())).await;
                }
            }
        }
    }
}
