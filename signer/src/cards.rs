//! Whether a card is of a kind and a collection that can be traded, as our own node shows it.

use market::{Address, Intent, Operation};
use venues::solana::{
    Node, Urgency,
    accounts::{Account, ProgramAccount, Standard},
    addresses::{self, CORE_COLLECTION, PNFT_COLLECTION},
    metadata::Metadata,
};

use crate::{Refusal, refusal::forbidden};

pub(crate) const OTHER_COLLECTION: &str =
    "the card's collection is not among the mandate's `collections`";

/// The one collection that a standard's instructions are pinned to. A plain NFT can be of any.
pub(crate) fn pinned_collection(standard: Standard) -> Option<Address> {
    match standard {
        Standard::Core => Some(CORE_COLLECTION),
        Standard::Pnft => Some(PNFT_COLLECTION),
        Standard::PlainNft => None,
    }
}

/// Returns the card's standard, if it can be traded under a mandate for `collections`.
pub(crate) async fn check(
    node: &Node,
    wallet: Address,
    intent: &Intent,
    collections: &[Address],
) -> Result<Standard, Refusal> {
    let mint = intent.mint;
    let seller = match intent.operation {
        Operation::Buy => intent.party.unwrap_or(wallet),
        Operation::AcceptBid | Operation::Unlist => wallet,
    };
    let listing = addresses::listing(mint, seller);
    let wanted = [mint, addresses::metadata(mint, &[]), listing];
    let accounts = node.accounts(&wanted, 0, Urgency::Now).await?.value;
    let Some((standard, collection)) = identify(&accounts, mint, listing) else {
        return Err(forbidden(
            "the card is not a Core asset, a pNFT or a plain NFT, so it cannot be traded here",
        ));
    };
    let Some(collection) = collection else {
        return Err(forbidden("the card is in no verified collection"));
    };
    if !collections.contains(&collection) {
        return Err(forbidden(OTHER_COLLECTION));
    }
    if pinned_collection(standard).is_some_and(|pinned| pinned != collection) {
        return Err(forbidden(
            "only a plain NFT can be traded outside Collector Crypt's two collections",
        ));
    }
    Ok(standard)
}

/// The card's standard, and its verified collection if it has one.
fn identify(
    accounts: &[Option<Account>],
    mint: Address,
    listing: Address,
) -> Option<(Standard, Option<Address>)> {
    let [asset, metadata, listed] = accounts else {
        return None;
    };
    if let Some(asset) = asset
        && asset.core_owner().is_some()
    {
        return Some((Standard::Core, asset.core_collection()));
    }
    if let Some(account) = metadata
        && let Some(metadata) = Metadata::decode(account, mint)
    {
        return Some((metadata.standard?, metadata.verified_collection));
    }
    // Where the collection is pinned, the program has checked it, and a listing is proof enough.
    let Ok(ProgramAccount::Listing(listing)) = listed.as_ref()?.decode(listing) else {
        return None;
    };
    Some((listing.standard, Some(pinned_collection(listing.standard)?)))
}
