use clap::Args;
use market::{
    Address, AddressError, Bid, CardState, Fee, text,
    time::{self, Timestamp},
};
use notifier::render::dollars;

use crate::{
    config::Config,
    survey::MarketSnapshot,
    terminal::{print_table, say},
};

#[derive(Args)]
pub struct Book {
    /// The card's address, or the link in an alert
    #[arg(value_parser = mint_or_link)]
    mint: Address,
}

pub fn mint_or_link(text: &str) -> Result<Address, AddressError> {
    text.trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or(text)
        .parse()
}

fn ago(at: Timestamp) -> String {
    time::roughly(time::between(at, Timestamp::now()))
}

impl Book {
    pub async fn execute(&self, config: Config) -> anyhow::Result<()> {
        let (state, context) = MarketSnapshot::of_card(&config, self.mint).await?;
        describe(&state)?;
        let is_open = |bid: &&Bid| {
            !bid.closed
                && bid
                    .offer
                    .expires_at
                    .is_none_or(|expiry| expiry > Timestamp::now())
        };
        let mut bids: Vec<_> = state.bids.iter().filter(is_open).collect();
        bids.sort_by_key(|bid| std::cmp::Reverse(bid.rank()));
        if bids.is_empty() {
            say!(
                "{}",
                if config.solana.enabled {
                    "no bids"
                } else {
                    "bids need the chain, and [solana] is off"
                }
            )?;
        } else {
            say!("")?;
            let headings = [
                ">bid",
                ">after fee",
                "funded",
                ">escrow",
                ">its other bids",
                "expires",
                "bidder",
            ];
            print_table(&headings, bids.into_iter().map(|bid| row(bid, context.fee)))?;
        }
        if let Some((ask, bid)) = state
            .best_ask()
            .and_then(|listing| listing.price)
            .zip(state.best_bid())
        {
            let (bid, gap) = (bid.offer.price, dollars(ask.abs_diff(bid.offer.price)));
            let profit = context.fee.and_then(|fee| fee.net_of(bid).checked_sub(ask));
            let profit = profit
                .map(|profit| format!(", which leaves {} after the fee", dollars(profit)))
                .unwrap_or_default();
            say!(
                "\nspread: the best funded bid is {gap} {} the ask{profit}",
                if bid > ask { "above" } else { "below" }
            )?;
        }
        if let Some(store) = config.existing_store().await? {
            for (at, sale) in store.sales_of(self.mint).await? {
                say!("sold for {}, {} ago", dollars(sale.price), ago(at))?;
            }
        }
        Ok(())
    }
}

fn row(Bid { offer, .. }: &Bid, fee: Option<Fee>) -> Vec<String> {
    vec![
        dollars(offer.price),
        fee.map_or("?".into(), |fee| dollars(fee.net_of(offer.price))),
        if offer.is_funded() { "yes" } else { "NO" }.into(),
        dollars(offer.funding.available),
        offer.funding.other_bids.map_or("?".into(), dollars),
        offer.expires_at.map_or("never".into(), |at| {
            format!("in {}", time::roughly(time::until(at)))
        }),
        offer.bidder.to_string(),
    ]
}

/// The card, its value and its listing.
pub fn describe(state: &CardState) -> anyhow::Result<()> {
    let card = &state.card;
    say!(
        "{}",
        text::printable(card.name.as_deref().unwrap_or("(no title known)"))
    )?;
    match (card.value(), card.insured_usdc) {
        (Some(value), _) => say!(
            "insured {}, checked {} ago",
            dollars(value),
            card.checked_at.map_or("?".into(), ago)
        )?,
        (None, Some(placeholder)) => say!(
            "no insured value: {} is a placeholder",
            dollars(placeholder)
        )?,
        (None, None) => say!("no insured value")?,
    }
    let Some(listing) = state.best_ask().or_else(|| {
        state
            .listings
            .iter()
            .max_by_key(|listing| listing.changed_at)
    }) else {
        return Ok(say!("not listed in USDC on Collector Crypt")?);
    };
    let status = listing.removal.as_ref().map_or("listed".into(), |removal| {
        format!("removed ({})", removal.reason.name())
    });
    let price = listing.price.map_or("an unknown price".into(), dollars);
    Ok(say!(
        "{status} at {price}, {} ago, according to {}",
        ago(listing.changed_at),
        listing.source.name()
    )?)
}
