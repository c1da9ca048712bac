//! One look at the program, for a command that runs once.

use market::{Address, Change};
use venues::{
    VenueError, retry,
    solana::{
        Node, Urgency,
        accounts::Kind,
        addresses::{self, MARKET},
    },
};

use super::{
    Census,
    differences::{Book, Differences},
    funds,
    mirror::Mirror,
};
use crate::Harvest;

const TRIES: u32 = 3;

/// The program's book as it stands, or one card's part of it. `book` is what other sources have shown.
pub async fn survey(node: &Node, mint: Option<Address>, book: &Book) -> Result<(Harvest, Census), VenueError> {
    let mut mirror = Mirror::default();
    let mut census = Census::default();
    let kinds: &[Kind] = match mint {
        Some(_) => &[Kind::Listing, Kind::Offer],
        None => &[Kind::Market, Kind::Escrow, Kind::Listing, Kind::Offer],
    };
    for &kind in kinds {
        let read = retry::up_to(TRIES, || node.program_accounts(kind, mint, census.slot)).await?;
        if census.slot == 0 {
            census.slot = read.slot;
        }
        mirror.put_snapshot(read.slot, census.decode(&read.value));
    }

    let bidders = mirror.bidders();
    if mint.is_some() {
        let wanted: Vec<_> = bidders.iter().map(|wallet| addresses::escrow(*wallet)).chain([MARKET]).collect();
        let read = retry::up_to(TRIES, || node.accounts(&wanted, census.slot, Urgency::Now)).await?;
        let found = wanted.iter().zip(read.value).filter_map(|(address, account)| Some((*address, account?)));
        mirror.put_snapshot(read.slot, census.decode(&found.collect::<Vec<_>>()));
    }
    census.require_market()?;
    for wallets in node.batches(&bidders) {
        mirror.fund(retry::up_to(TRIES, || funds::read(node, wallets, census.slot, Urgency::Now)).await?);
    }

    let Differences { changed: mut observations, gone } =
        Differences::between(mirror.take_orders(|_| true), book, &census);
    observations.extend(gone);
    if mint.is_some() {
        // What else an escrow backs is unknown, since only this card's bids were read.
        for seen in &mut observations {
            if let Change::Bid(offer) = &mut seen.change {
                offer.funding.other_bids = None;
            }
        }
    }
    Ok((Harvest { observations, ..mirror.news }, census))
}
