//! What the trader asks the chain before it commits to a trade.

use std::collections::HashMap;

use market::{Address, Change, Intent, Offer, Reread};
use venues::solana::{
    self, Node, Urgency,
    accounts::{ProgramAccount, Standard},
    addresses,
};

/// Whether the seller still lists the card, at no more than the price.
pub(crate) async fn is_listed(node: &Node, buy: &Intent) -> venues::Result<bool> {
    if buy.party.is_none() {
        return Ok(false);
    }
    let request = Reread {
        seller: buy.party,
        ..request_about(buy.mint)
    };
    let answer = reread(node, request).await?;
    Ok(matches!(answer, Some(Change::Ask(ask)) if ask.price <= buy.price_usdc))
}

/// A wallet's bid on the card, unless it is gone.
pub(crate) async fn read_bid(
    node: &Node,
    mint: Address,
    bidder: Address,
) -> venues::Result<Option<Offer>> {
    let request = Reread {
        bidders: vec![bidder],
        ..request_about(mint)
    };
    match reread(node, request).await? {
        Some(Change::Bid(offer)) => Ok(Some(offer)),
        _ => Ok(None),
    }
}

/// Whether the wallet lists the card, and it is of a standard that is held in a token account.
pub(crate) async fn lists_token(
    node: &Node,
    wallet: Address,
    mint: Address,
) -> venues::Result<bool> {
    let address = addresses::listing(mint, wallet);
    let mut read = node.accounts(&[address], 0, Urgency::Now).await?;
    let Some(account) = read.value.pop().flatten() else {
        return Ok(false);
    };
    match account.decode(address) {
        Ok(ProgramAccount::Listing(listing)) => Ok(listing.standard != Standard::Core),
        _ => Ok(false),
    }
}

fn request_about(mint: Address) -> Reread {
    Reread {
        mint,
        seller: None,
        bidders: Vec::new(),
        min_slot: 0,
        standing: false,
    }
}

/// The answer to a request that names one seller or one bidder.
async fn reread(node: &Node, request: Reread) -> venues::Result<Option<Change>> {
    let mut answers = solana::reread(node, &[request], &HashMap::new(), Urgency::Now).await?;
    match answers.pop().map(|answer| answer.change) {
        Some(Change::Reread(mut changes)) => Ok(changes.pop()),
        _ => Ok(None),
    }
}
