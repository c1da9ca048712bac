//! Checks that each seller still holds the card. A listing outlives a transfer, and no notification
//! tells of one.

use foldhash::HashMap;
use market::{Address, Ask, Change, Observation, RemovalReason, Reread};
use net::retry;
use venues::{
    VenueError,
    solana::{
        Node, Urgency,
        accounts::{ListingAccount, Standard},
        addresses,
    },
};

use super::{
    Follower,
    mirror::{ask_of, removal, sighting},
    reread,
};
use crate::Result;

const TRIES: u32 = 4;

/// The account that shows the owner of nearly every card.
fn usual_proof(listing: &ListingAccount) -> Address {
    match listing.standard {
        Standard::Core => listing.mint,
        Standard::Pnft | Standard::PlainNft => {
            addresses::token_account(listing.seller, listing.mint)
        }
    }
}

/// Whether a seller whose usual token account lacks the card keeps it in another. That takes a call
/// of its own.
pub(super) async fn is_held_elsewhere(
    node: &Node,
    listing: &ListingAccount,
    min_slot: u64,
    urgency: Urgency,
) -> std::result::Result<bool, VenueError> {
    if listing.standard == Standard::Core {
        return Ok(false);
    }
    match retry::up_to(TRIES, || {
        node.token_accounts(listing.seller, listing.mint, min_slot, urgency)
    })
    .await
    {
        Ok(found) => Ok(found
            .value
            .iter()
            .any(|(_, account)| account.proves_owner(listing.seller, listing.mint))),
        // What cannot be proven raises no alert.
        Err(VenueError::Unserved { .. }) => Ok(false),
        Err(error) => Err(error),
    }
}

impl Follower {
    pub(super) async fn keep_checking_owners(&self) -> Result<()> {
        loop {
            self.snapshot_taken.notified().await;
            let addresses: Vec<_> = self.mirror().listings.keys().copied().collect();
            for batch in self.chain.node.batches(&addresses) {
                self.check_owners(batch).await?;
            }
        }
    }

    async fn check_owners(&self, addresses: &[Address]) -> Result<()> {
        let node = &self.chain.node;
        let listings: Vec<_> = addresses
            .iter()
            .filter_map(|address| self.mirror().listings.get(address).copied())
            .collect();
        let Some(min_slot) = listings.iter().map(|(slot, _)| *slot).max() else {
            return Ok(());
        };
        let proofs: Vec<_> = listings
            .iter()
            .map(|(_, listing)| usual_proof(listing))
            .collect();
        let proofs =
            retry::until_done(|| node.accounts(&proofs, min_slot, Urgency::Background)).await;

        let mut verdicts = Vec::new();
        for ((slot, listing), proof) in listings.into_iter().zip(proofs.value) {
            let is_held = match proof {
                Some(proof) if proof.proves_owner(listing.seller, listing.mint) => Ok(true),
                _ => is_held_elsewhere(node, &listing, proofs.slot, Urgency::Background).await,
            };
            // A card that cannot be checked now stays as it is until the next round.
            if let Ok(is_held) = is_held {
                verdicts.push(Verdict {
                    listing,
                    listing_slot: slot,
                    is_held,
                });
            }
        }
        self.correct_book(&verdicts, proofs.slot).await
    }

    async fn correct_book(&self, verdicts: &[Verdict], proof_slot: u64) -> Result<()> {
        let publisher = &self.chain.publisher;
        let mints: Vec<_> = verdicts
            .iter()
            .map(|verdict| verdict.listing.mint)
            .collect();
        let book: HashMap<_, _> = publisher
            .store
            .card_states(&mints)
            .await?
            .into_iter()
            .collect();
        let mut news: Vec<Observation> = Vec::new();
        let mut returned = Vec::new();
        for Verdict {
            listing,
            listing_slot,
            is_held,
        } in verdicts
        {
            let mint = listing.mint;
            let seller = Some(listing.seller);
            let known = book
                .get(&mint)
                .and_then(|state| state.listings.iter().find(|known| known.seller == seller));
            let is_removed = known.is_some_and(|known| !known.is_open());
            let is_proven = known.is_some_and(|known| known.proven_at.is_some());
            if !is_held && !is_removed {
                news.push(sighting(
                    mint,
                    proof_slot,
                    removal(seller, RemovalReason::Transferred),
                ));
            } else if *is_held && is_removed {
                // The listing itself may have changed since, so the whole card is read to open it
                // again.
                returned.push(Reread {
                    mint,
                    seller,
                    bidders: Vec::new(),
                    min_slot: proof_slot,
                    standing: true,
                });
            } else if *is_held && !is_proven {
                news.push(sighting(
                    mint,
                    *listing_slot,
                    Change::Ask(Ask {
                        standing: true,
                        ..ask_of(listing)
                    }),
                ));
            }
        }
        // If these fail, the next round finds them again.
        let answers = reread(
            &self.chain.node,
            &returned,
            &Default::default(),
            Urgency::Background,
        )
        .await;
        news.extend(answers.unwrap_or_default());
        publisher.deliver_as_is(news.into()).await
    }
}

struct Verdict {
    listing: ListingAccount,
    listing_slot: u64,
    is_held: bool,
}
