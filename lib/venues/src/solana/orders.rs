//! From the marketplace's accounts to the asks and bids of `market`, and the checks that show an
//! order to be real: that the seller holds the card, and that the bidder's escrow can pay.

use market::{
    Address, Ask, Change, Funding, Observation, Offer, RemovalReason, Removed, Reread, Source,
    Usdc, time::Timestamp,
};
use net::retry;

use super::{
    accounts::{Account, ListingAccount, OfferAccount, Standard},
    addresses::USDC,
    limits::Urgency,
    node::Node,
};
use crate::{Result, VenueError};

/// Whoever asks does so again later, so these cover only a passing fault.
pub(super) const TRIES: u32 = 4;
/// How many accounts a reread takes for a seller, and for each bidder.
pub(super) const ACCOUNTS_PER_PARTY: usize = 3;

/// A change that the chain showed at `slot`.
pub fn observation(mint: Address, slot: u64, change: Change) -> Observation {
    Observation {
        slot,
        ..Observation::new(mint, Source::Chain, Timestamp::now(), change)
    }
}

pub fn ask_of(listing: &ListingAccount) -> Ask {
    Ask {
        seller: Some(listing.seller),
        price: listing.price,
        priced_at: Some(listing.updated_at.min(Timestamp::now())),
        ..Ask::default()
    }
}

pub fn offer_of(account: Address, terms: &OfferAccount, funding: Funding) -> Offer {
    Offer {
        account,
        bidder: terms.bidder,
        price: terms.price,
        expires_at: terms.expires_at,
        placed: terms.created,
        funding,
        standing: false,
    }
}

pub fn removal(seller: Option<Address>, reason: RemovalReason) -> Change {
    Change::Removed(Removed {
        seller,
        reason,
        ..Removed::default()
    })
}

/// The USDC that a wallet's escrow can really pay.
pub fn spendable(account: Option<&Account>, escrow: Address) -> Usdc {
    match account {
        Some(account) if !account.is_frozen() => {
            Usdc::from_micro(account.tokens(escrow, USDC).unwrap_or_default())
        }
        _ => Usdc::ZERO,
    }
}

/// Whether a seller whose usual token account lacks the card keeps it in another. That takes a call
/// of its own.
pub async fn is_held_elsewhere(
    node: &Node,
    listing: &ListingAccount,
    min_slot: u64,
    urgency: Urgency,
) -> Result<bool> {
    if listing.standard == Standard::Core {
        return Ok(false);
    }
    let read = || node.token_accounts(listing.seller, listing.mint, min_slot, urgency);
    let accounts = match retry::up_to(TRIES, read).await {
        Ok(found) => found.value,
        // What cannot be proven raises no alert.
        Err(VenueError::Unserved { .. }) => return Ok(false),
        Err(error) => return Err(error),
    };
    Ok(accounts
        .iter()
        .any(|(_, account)| account.proves_owner(listing.seller, listing.mint)))
}

/// How many of the requests fit in one call. The first always counts, since a card's accounts are
/// asked for together.
pub fn fitting_one_call<'a>(requests: impl Iterator<Item = &'a Reread>, node: &Node) -> usize {
    let mut keys = 0;
    let mut fitting = 0;
    for request in requests {
        let is_first = keys == 0;
        let parties = usize::from(request.seller.is_some()) + request.bidders.len();
        keys += ACCOUNTS_PER_PARTY * parties;
        if !is_first && keys > node.keys_per_call() {
            break;
        }
        fitting += 1;
    }
    fitting
}
