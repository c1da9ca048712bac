//! A listing and a bid, as replies and exports show them.

use compact_str::CompactString;
use engine::Situation;
use market::{
    Address, CardState, Fee, Offer, Percent, Usdc,
    time::{Rfc3339, Timestamp},
};
use schemars::JsonSchema;
use serde::Serialize;

/// A card with its best ask and bid. Unknown facts are null.
#[derive(Serialize, JsonSchema)]
pub struct ListingView {
    pub mint: Address,
    pub name: Option<CompactString>,
    pub image_url: Option<Box<str>>,
    pub grader: Option<CompactString>,
    pub grade: Option<CompactString>,
    /// The lowest ask. Null if the card is not listed.
    pub price_usdc: Option<Usdc>,
    pub insured_value_usdc: Option<Usdc>,
    pub price_to_insured_pct: Option<Percent>,
    /// The best bid that a seller could take.
    pub bid_usdc: Option<Usdc>,
    pub seller: Option<Address>,
    /// When the listing took this price.
    #[schemars(with = "Option<Rfc3339>")]
    pub listed_at: Option<Timestamp>,
    /// The card's page on Collector Crypt.
    pub url: String,
}

impl ListingView {
    pub fn of(situation: Situation<'_>) -> Self {
        let card = &situation.state.card;
        let ask = situation.state.best_ask();
        let price = ask.and_then(|ask| ask.price);
        let value = card.value();
        let ratio = price.and_then(|price| price.percent_of(value?));
        Self {
            mint: situation.mint,
            name: card.name.clone(),
            image_url: card.image.clone(),
            grader: card.grader.clone(),
            grade: card.grade.clone(),
            price_usdc: price,
            insured_value_usdc: value,
            price_to_insured_pct: ratio.map(Percent::rounded),
            bid_usdc: situation.best_bid().map(|bid| bid.offer.price),
            seller: ask.and_then(|ask| ask.seller),
            listed_at: ask.map(|ask| ask.changed_at),
            url: situation.mint.card_page(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct BidView {
    pub bidder: Address,
    pub price_usdc: Usdc,
    /// What a seller keeps after the market's fee.
    pub net_usdc: Option<Usdc>,
    /// Whether the bidder's escrow covers it.
    pub funded: bool,
    pub escrow_usdc: Usdc,
    /// How much else the same escrow backs.
    pub escrow_other_bids_usdc: Option<Usdc>,
    #[schemars(with = "Option<Rfc3339>")]
    pub expires_at: Option<Timestamp>,
}

impl BidView {
    /// A card's open bids, highest first.
    pub fn all(state: &CardState, fee: Option<Fee>) -> Vec<Self> {
        let open = state.bids.open();
        open.iter().map(|bid| Self::of(&bid.offer, fee)).collect()
    }

    fn of(offer: &Offer, fee: Option<Fee>) -> Self {
        Self {
            bidder: offer.bidder,
            price_usdc: offer.price,
            net_usdc: fee.map(|fee| fee.net_of(offer.price)),
            funded: offer.is_funded(),
            escrow_usdc: offer.funding.available,
            escrow_other_bids_usdc: offer.funding.other_bids,
            expires_at: offer.expires_at,
        }
    }
}
