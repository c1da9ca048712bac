//! The events about the key's own wallet.

use market::{Change, Funding, Observation, Offer, Sale, Source, Usdc, time::Timestamp};
use serde::Deserialize;

use super::feed_event::{FeedEvent, Wire};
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
    let event: Wire<'_, Data<'_>> = serde_json::from_str(json)?;
    if event.kind.is(PROPOSAL_RECEIVED) {
        return Ok(FeedEvent::ProposalReceived);
    }
    let data = &event.data;
    let mint = data.mint.required_address("data.mint")?;
    let price = data
        .price_micro_usdc
        .micro_usdc()
        .filter(|price| *price != Usdc::ZERO)
        .ok_or(PayloadError::Missing("data.price_micro_usdc"))?;
    let changes = if event.kind.is(SOLD) {
        vec![Change::Sale(sale(data, price)?)]
    } else {
        // GrailSwap sends this only once it has checked the funding, and that the card is the
        // wallet's.
        vec![
            Change::Held { wallet: None },
            Change::Bid(funded_offer(data, price)?),
        ]
    };
    let observed_at = event.created_at.timestamp().unwrap_or(fallback_time);
    let observations = changes
        .into_iter()
        .map(|change| Observation::new(mint, Source::GrailSwap, observed_at, change))
        .collect();
    Ok(FeedEvent::Wallet(observations))
}

fn sale(data: &Data<'_>, price: Usdc) -> Result<Sale, PayloadError> {
    let signature = data
        .tx_signature
        .fact()
        .ok_or(PayloadError::Missing("data.tx_signature"))?;
    Ok(Sale {
        seller: None,
        buyer: data.buyer_wallet.parse(),
        price,
        signature: signature.into(),
        by_bid: false,
        position: 0,
    })
}

fn funded_offer(data: &Data<'_>, price: Usdc) -> Result<Offer, PayloadError> {
    Ok(Offer {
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
    })
}
