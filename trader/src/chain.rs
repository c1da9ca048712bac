//! What the trader asks the chain before it commits to a trade.

use std::{collections::HashMap, time::Duration};

use market::{Address, Change, Intent, Operation, Reread, Trade, Usdc, time};
use store::TradeRecord;
use venues::{
    VenueError,
    solana::{
        Urgency,
        accounts::{ProgramAccount, Standard},
        addresses,
    },
};

use crate::{Trader, guards::FLIP_VALIDITY};

const SALE_VALIDITY: Duration = Duration::from_secs(60);
const READ_LIMIT: Duration = Duration::from_secs(10);

/// Trades take their steps in turn, so a read that waits out a rate limit would hold up all of
/// them.
pub(crate) async fn with_timeout<T>(
    read: impl Future<Output = venues::Result<T>>,
) -> venues::Result<T> {
    let late =
        || VenueError::unreachable("a service that the trade needs", "no answer within 10 s");
    tokio::time::timeout(READ_LIMIT, read)
        .await
        .unwrap_or_else(|_| Err(late()))
}

impl Trader {
    async fn reread(
        &self,
        mint: Address,
        seller: Option<Address>,
        bidder: Option<Address>,
    ) -> venues::Result<Option<Change>> {
        let request = Reread {
            mint,
            seller,
            bidders: bidder.into_iter().collect(),
            min_slot: 0,
            standing: false,
        };
        let answer = ingest::chain::reread(&self.node, &[request], &HashMap::new(), Urgency::Now)
            .await?
            .pop();
        Ok(answer.and_then(|answer| {
            if let Change::Reread(mut changes) = answer.change {
                changes.pop()
            } else {
                None
            }
        }))
    }

    pub(crate) async fn is_listed(&self, buy: &Intent) -> venues::Result<bool> {
        Ok(buy.party.is_some()
            && matches!(self.reread(buy.mint, buy.party, None).await?, Some(Change::Ask(ask)) if ask.price <= buy.price_usdc))
    }

    /// Whether the wallet lists the card, and it is of a standard that is held in a token account.
    pub(crate) async fn lists_token(&self, wallet: Address, mint: Address) -> venues::Result<bool> {
        let address = addresses::listing(mint, wallet);
        let account = self
            .node
            .accounts(&[address], 0, Urgency::Now)
            .await?
            .value
            .pop()
            .flatten();
        Ok(
            matches!(account.map(|account| account.decode(address)), Some(Ok(ProgramAccount::Listing(listing))) if listing.standard != Standard::Core),
        )
    }

    /// Why the bid cannot be counted on, as the chain shows it now.
    pub(crate) async fn bid_obstacle(
        &self,
        trade: &Trade,
        sale: &Intent,
        others: &[TradeRecord],
    ) -> venues::Result<Option<String>> {
        let Some(Change::Bid(offer)) = self.reread(sale.mint, None, sale.party).await? else {
            return Ok(Some("the bid is gone".into()));
        };
        let validity = if trade.intent.operation == Operation::Buy {
            FLIP_VALIDITY
        } else {
            SALE_VALIDITY
        };
        let selling = others
            .iter()
            .filter(|other| other.attempt.cleared)
            .flat_map(|other| other.trade.intents());
        let spoken_for: Usdc = selling
            .filter(|other| other.operation == Operation::AcceptBid && other.party == sale.party)
            .map(|other| other.price_usdc)
            .sum();
        Ok(if offer.price < sale.price_usdc {
            Some(format!("the bid has dropped to ${}", offer.price))
        } else if offer.funding.available.saturating_sub(spoken_for) < offer.price {
            Some("the bidder's escrow does not cover it".into())
        } else {
            offer
                .expires_at
                .filter(|expiry| time::until(*expiry) < validity)
                .map(|_| format!("the bid has under {} left", time::roughly(validity)))
        })
    }
}
