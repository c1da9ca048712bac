//! Checks that each seller still holds the card. A listing outlives a transfer, and no notification
//! tells of one.

use foldhash::HashMap;
use market::{Address, Ask, Change, Observation, RemovalReason, Reread, Venue};
use net::retry;
use venues::solana::{
    Urgency,
    accounts::{ListingAccount, Standard},
    addresses,
    orders::{ask_of, is_held_elsewhere, observation, removal},
    reread,
};

use super::{Follower, mirror::TrackedListing};
use crate::Result;

/// Whether a listing's seller holds its card.
struct Verdict {
    listing: TrackedListing,
    is_held: bool,
}

/// The account that shows the owner of nearly every card.
fn usual_proof(listing: &ListingAccount) -> Address {
    match listing.standard {
        Standard::Core => listing.mint,
        Standard::Pnft | Standard::PlainNft => {
            addresses::token_account(listing.seller, listing.mint)
        }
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
        let Some(min_slot) = listings.iter().map(|listing| listing.slot).max() else {
            return Ok(());
        };
        let proofs: Vec<_> = listings
            .iter()
            .map(|listing| usual_proof(&listing.terms))
            .collect();
        let proofs =
            retry::until_done(|| node.accounts(&proofs, min_slot, Urgency::Background)).await;

        let mut verdicts = Vec::new();
        for (listing, proof) in listings.into_iter().zip(proofs.value) {
            let terms = &listing.terms;
            let is_held = match proof {
                Some(proof) if proof.proves_owner(terms.seller, terms.mint) => Ok(true),
                _ => is_held_elsewhere(node, terms, proofs.slot, Urgency::Background).await,
            };
            // A card that cannot be checked now stays as it is until the next round.
            if let Ok(is_held) = is_held {
                verdicts.push(Verdict { listing, is_held });
            }
        }
        self.correct_book(&verdicts, proofs.slot).await
    }

    async fn correct_book(&self, verdicts: &[Verdict], proof_slot: u64) -> Result<()> {
        let publisher = &self.chain.publisher;
        let mints: Vec<_> = verdicts
            .iter()
            .map(|verdict| verdict.listing.terms.mint)
            .collect();
        let book: HashMap<_, _> = publisher
            .store
            .card_states(&mints)
            .await?
            .into_iter()
            .collect();
        let mut news: Vec<Observation> = Vec::new();
        let mut returned = Vec::new();
        for &Verdict { listing, is_held } in verdicts {
            let mint = listing.terms.mint;
            let seller = Some(listing.terms.seller);
            let known = book.get(&mint).and_then(|state| {
                let mut listings = state.listings.iter();
                listings
                    .find(|known| known.venue == Venue::CollectorCrypt && known.seller == seller)
            });
            let is_removed = known.is_some_and(|known| !known.is_open());
            let is_proven = known.is_some_and(|known| known.proven_at.is_some());
            if !is_held && !is_removed {
                let change = removal(seller, RemovalReason::Transferred);
                news.push(observation(mint, proof_slot, change));
            } else if is_held && is_removed {
                // The listing itself may have changed since, so the whole card is read to open it
                // again.
                returned.push(Reread {
                    mint,
                    seller,
                    bidders: Vec::new(),
                    min_slot: proof_slot,
                    standing: true,
                });
            } else if is_held && !is_proven {
                let ask = Ask {
                    standing: true,
                    ..ask_of(&listing.terms)
                };
                news.push(observation(mint, listing.slot, Change::Ask(ask)));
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
