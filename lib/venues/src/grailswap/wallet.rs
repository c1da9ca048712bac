//! The events about the key's own wallet.

use market::{Change, Funding, Observation, Offer, Sale, Source, Usdc, time::Timestamp};
use serde::Deserialize;

use super::{FeedEvent, events::Wire};
use crate::{PayloadError, loose::Loose};

const BID_RECEIVED: &str = "offer.cc_bid_received";
const SOLD: &str = "listing.sold";
const PROPOSAL_RECEIVED: &str = "trade_proposal.received";
pub(super) const TYPES: [&str; 3] = [BID_RECEIVED, SOLD, PROPOSAL_RECEIVED];

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound(deserialize = "'de: 'a"),
    expecting = "an object in `data`"
)]
struct Data<'a> {
    mint: Loose<'a>,
    price_micro_usdc: Loose<'a>,
    offer_account: Loose<'a>,
    bidder_wallet: Loose<'a>,
    expires_at: Loose<'a>,
    buyer_wallet: Loose<'a>,
    tx_signature: Loose<'a>,
}

pub(super) fn decode(json: &str, fallback_time: Timestamp) -> Result<FeedEvent, PayloadError> {
    let Wire {
        kind,
        created_at,
        data,
    }: Wire<'_, Data<'_>> = serde_json::from_str(json)?;
    if kind.is(PROPOSAL_RECEIVED) {
        return Ok(FeedEvent::ProposalReceived);
    }
    let mint = data.mint.required_address("data.mint")?;
    let price = data
        .price_micro_usdc
        .micro_usdc()
        .filter(|price| *price != Usdc::ZERO);
    let price = price.ok_or(PayloadError::Missing("data.price_micro_usdc"))?;
    let changes = if kind.is(SOLD) {
        let signature = data
            .tx_signature
            .fact()
            .ok_or(PayloadError::Missing("data.tx_signature"))?
            .into();
        vec![Change::Sale(Sale {
            seller: None,
            buyer: data.buyer_wallet.parse(),
            price,
            signature,
            by_bid: false,
            position: 0,
        })]
    } else {
        // GrailSwap sends this only once it has checked the funding, and that the card is the
        // wallet's.
        let offer = Offer {
            account: data.offer_account.required_address("data.offer_account")?,
            bidder: data.bidder_wallet.required_address("data.bidder_wallet")?,
            price,
            expires_at: data.expires_at.timestamp(),
            funding: Funding {
                available: price,
                ..Funding::default()
            },
            placed: 0,
            standing: false,
        };
        vec![Change::Held { wallet: None }, Change::Bid(offer)]
    };
    let observed_at = created_at.timestamp().unwrap_or(fallback_time);
    Ok(FeedEvent::Wallet(
        changes
            .into_iter()
            .map(|change| Observation::new(mint, Source::GrailSwap, observed_at, change))
            .collect(),
    ))
}
