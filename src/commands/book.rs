//! `book`: a card's ask, each bid with its funding, and the spread.

use std::io;

use clap::Args;
use control::snapshot::{CardReport, look_up_card, past_sales};
use market::{
    Address, AddressError, Bid, CardState, Fee, text,
    time::{self, Timestamp},
};
use notifier::render::dollars;

use super::note;
use crate::{
    config::Config,
    terminal::{print_table, say},
};

const HEADINGS: [&str; 7] = [
    ">bid",
    ">after fee",
    "funded",
    ">escrow",
    ">its other bids",
    "expires",
    "bidder",
];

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
        let setup = config.setup();
        let card = look_up_card(&setup, self.mint, note).await?;
        let now = Timestamp::now();
        describe(&card.state)?;

        let bids = card.open_bids(now);
        if !bids.is_empty() {
            say!("")?;
            print_table(
                &HEADINGS,
                bids.into_iter().map(|bid| row(bid, card.context.fee)),
            )?;
        } else if setup.solana.enabled {
            say!("no bids")?;
        } else {
            say!("bids need the chain, and [solana] is off")?;
        }
        print_spread(&card, now)?;

        for (at, sale) in past_sales(&setup, self.mint).await? {
            say!("sold for {}, {} ago", dollars(sale.price), ago(at))?;
        }
        Ok(())
    }
}

fn print_spread(card: &CardReport, now: Timestamp) -> io::Result<()> {
    let Some(ask) = card.state.ask_price() else {
        return Ok(());
    };
    let Some(best_bid) = card.state.best_bid(&card.context.wallets, now) else {
        return Ok(());
    };
    let bid = best_bid.offer.price;
    let gap = dollars(ask.abs_diff(bid));
    let side = if bid > ask { "above" } else { "below" };
    let mut line = format!("spread: the best funded bid is {gap} {side} the ask");
    if let Some(fee) = card.context.fee
        && let Some(profit) = fee.net_of(bid).checked_sub(ask)
    {
        line += &format!(", which leaves {} after the fee", dollars(profit));
    }
    say!("\n{line}")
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
pub fn describe(state: &CardState) -> io::Result<()> {
    let title = state.card.name.as_deref().unwrap_or("(no title known)");
    say!("{}", text::printable(title))?;
    say!("{}", value_line(&state.card))?;
    say!("{}", listing_line(state))
}

fn value_line(card: &market::Card) -> String {
    if let Some(value) = card.value() {
        let age = card.checked_at.map_or("?".into(), ago);
        format!("insured {}, checked {age} ago", dollars(value))
    } else if let Some(placeholder) = card.insured_usdc {
        format!(
            "no insured value: {} is a placeholder",
            dollars(placeholder)
        )
    } else {
        "no insured value".into()
    }
}

fn listing_line(state: &CardState) -> String {
    let Some(listing) = state.latest_listing() else {
        return "not listed in USDC on Collector Crypt".into();
    };
    let status = match &listing.removal {
        Some(removal) => format!("removed ({})", removal.reason.name()),
        None => "listed".into(),
    };
    let price = listing.price.map_or("an unknown price".into(), dollars);
    let age = ago(listing.changed_at);
    format!(
        "{status} at {price}, {age} ago, according to {}",
        listing.source.name()
    )
}
