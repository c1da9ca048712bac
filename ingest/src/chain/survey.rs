//! One look at the program, for a command that runs once.

use market::{Address, Change};
use net::retry;
use venues::{
    VenueError,
    solana::{Node, Urgency, accounts::Kind, addresses, addresses::MARKET},
};

use super::{
    differences::{Book, Differences},
    funds,
    mirror::Mirror,
    stats::SnapshotStats,
};
use crate::EventBatch;

const TRIES: u32 = 3;

/// The program's book as it stands, or one card's part of it. `book` is what other sources have
/// shown.
pub async fn survey(
    node: &Node,
    mint: Option<Address>,
    book: &Book,
) -> Result<(EventBatch, SnapshotStats), VenueError> {
    let mut mirror = Mirror::default();
    let mut stats = SnapshotStats::default();
    let kinds: &[Kind] = match mint {
        Some(_) => &[Kind::Listing, Kind::Offer],
        None => &[Kind::Market, Kind::Escrow, Kind::Listing, Kind::Offer],
    };
    for &kind in kinds {
        let read = retry::up_to(TRIES, || node.program_accounts(kind, mint, stats.slot)).await?;
        if stats.slot == 0 {
            stats.slot = read.slot;
        }
        mirror.put_snapshot(read.slot, stats.decode(&read.value));
    }

    let bidders = mirror.wallets.bidders();
    if mint.is_some() {
        let wanted: Vec<_> = bidders
            .iter()
            .map(|wallet| addresses::escrow(*wallet))
            .chain([MARKET])
            .collect();
        let read = retry::up_to(TRIES, || node.accounts(&wanted, stats.slot, Urgency::Now)).await?;
        let mut found = Vec::new();
        for (address, account) in wanted.iter().zip(read.value) {
            if let Some(account) = account {
                found.push((*address, account));
            }
        }
        mirror.put_snapshot(read.slot, stats.decode(&found));
    }
    stats.require_market()?;
    for wallets in node.batches(&bidders) {
        let read = || funds::read(node, wallets, stats.slot, Urgency::Now);
        mirror.fund(retry::up_to(TRIES, read).await?);
    }

    let differences = Differences::between(mirror.take_orders(|_| true), book, &stats);
    let mut observations = differences.changed;
    observations.extend(differences.gone);
    if mint.is_some() {
        // What else an escrow backs is unknown, since only this card's bids were read.
        for seen in &mut observations {
            if let Change::Bid(offer) = &mut seen.change {
                offer.funding.other_bids = None;
            }
        }
    }
    let batch = EventBatch {
        observations,
        ..mirror.news
    };
    Ok((batch, stats))
}
