//! Checks that each seller still holds the card.

use foldhash::HashMap;
use market::{Ask, Change, RemovalReason, Reread};
use venues::solana::{
    MAX_ACCOUNTS, Urgency,
    accounts::{ListingAccount, Standard},
    addresses,
};

use super::{
    Fault, Follower,
    mirror::{ask_of, removal, sighting},
    reread,
};

impl Follower {
    /// A listing outlives a transfer of its card, and no notification tells of one.
    pub(super) async fn check_owners(&self) -> Result<(), Fault> {
        let (node, sink) = (&self.chain.node, &self.chain.sink);
        let addresses: Vec<_> = self.mirror().listings.keys().copied().collect();
        for addresses in addresses.chunks(MAX_ACCOUNTS) {
            let listings: Vec<_> =
                addresses.iter().filter_map(|address| self.mirror().listings.get(address).copied()).collect();
            let Some(min_slot) = listings.iter().map(|(slot, _)| *slot).max() else { continue };
            let proof = |(_, listing): &(u64, ListingAccount)| match listing.standard {
                Standard::Core => listing.mint,
                Standard::Pnft => addresses::token_account(listing.seller, listing.mint),
            };
            let proofs =
                node.accounts(&listings.iter().map(proof).collect::<Vec<_>>(), min_slot, Urgency::Background).await?;
            let mints: Vec<_> = listings.iter().map(|(_, listing)| listing.mint).collect();
            let book: HashMap<_, _> = sink.store.card_states(&mints).await?.into_iter().collect();
            let (mut news, mut returned) = (Vec::new(), Vec::new());
            for ((slot, listing), proof) in listings.iter().zip(proofs.value) {
                let (mint, seller) = (listing.mint, Some(listing.seller));
                let known =
                    book.get(&mint).and_then(|state| state.listings.iter().find(|known| known.seller == seller));
                let owns = proof.is_some_and(|proof| proof.proves_owner(listing.seller, mint));
                match (owns, known.map(|known| (known.is_open(), known.proven_at.is_some()))) {
                    (true, Some((true, true))) | (false, Some((false, _))) => {}
                    (true, Some((true, false)) | None) => {
                        news.push(sighting(mint, *slot, Change::Ask(Ask { standing: true, ..ask_of(listing) })))
                    }
                    // The listing itself may have changed since, so a whole card is read to open one.
                    (true, Some((false, _))) => {
                        returned.push(Reread { mint, seller, bidders: Vec::new(), min_slot: proofs.slot })
                    }
                    (false, _) => news.push(sighting(mint, proofs.slot, removal(seller, RemovalReason::Transferred))),
                }
            }
            news.extend(reread(node, &returned, &Default::default()).await?);
            sink.deliver_as_is(news.into()).await?;
            tokio::time::sleep(node.background_pace() * 2).await;
        }
        Ok(())
    }
}
