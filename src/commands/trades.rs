//! `trades`, `buy`, `sell`, `halt` and `resume`.

use std::time::Duration;

use anyhow::bail;
use clap::{Args, Subcommand};
use market::{Action, Address, Operation, Origin, Trade, TradeState, Usdc, text, time::Timestamp};
use notifier::render::{dollars, json_line, trade_terms};
use trader::{Caps, TradeRequest, TradeService};

use super::book::mint_or_link;
use crate::{
    config::Config,
    terminal::{count, print_table, say},
};

const WHO: &str = "a person at the command line";

#[derive(Args)]
pub struct Trades {
    #[command(subcommand)]
    decision: Option<Decision>,
    /// How many of the latest trades to show
    #[arg(long, default_value_t = 30)]
    limit: u32,
    /// Print one JSON trade per line
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Decision {
    /// Let a proposed trade go ahead, and wait for its outcome
    Approve { id: String },
    /// Drop a proposed trade
    Reject { id: String },
}

#[derive(Args)]
pub struct Buy {
    #[arg(value_parser = mint_or_link)]
    mint: Address,
    #[arg(long, value_name = "USDC")]
    max_price: Usdc,
    /// Then sell it into its best funded bid
    #[arg(long)]
    flip: bool,
}

#[derive(Args)]
pub struct Sell {
    #[arg(value_parser = mint_or_link)]
    mint: Address,
    /// The least bid to take, before the fee
    #[arg(long, value_name = "USDC")]
    min_price: Usdc,
}

pub async fn desk(config: &Config) -> anyhow::Result<TradeService> {
    Ok(config.desk(&config.required_store().await?))
}

impl Trades {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        let desk = desk(&config).await?;
        match &self.decision {
            None => self.list(&desk).await,
            Some(Decision::Reject { id }) => {
                Ok(say!("Rejected {}.", desk.decide(id, false, WHO).await?.id)?)
            }
            Some(Decision::Approve { id }) => {
                let trade = desk.find(id).await?.trade;
                if trade.state == TradeState::Proposed {
                    show_signer_approvals(&desk, &trade).await?;
                }
                follow(&desk, desk.decide(id, true, WHO).await?).await
            }
        }
    }

    async fn list(&self, desk: &TradeService) -> anyhow::Result<()> {
        let trades = desk.store.trades(i64::MAX, self.limit).await?;
        if self.json {
            return trades
                .iter()
                .try_for_each(|trade| Ok(say!("{}", json_line(&serde_json::to_string(trade)?))?));
        }
        if let Some(halt) = desk.halted().await? {
            say!(
                "HALTED since {:.0}: {}\n",
                halt.at,
                text::printable(&halt.reason)
            )?;
        }
        let row = |trade: &Trade| {
            let (name, sale) = (
                trade
                    .name
                    .as_deref()
                    .map_or_else(|| trade.intent.mint.to_string(), String::from),
                trade.is_follow_up(),
            );
            let id = if sale {
                trade.id.clone()
            } else {
                trade.id.chars().take(12).collect()
            };
            vec![
                id,
                format!("{:.0}", trade.created_at),
                trade.state.name().into(),
                trade_terms(trade),
                name,
                trade.detail.clone().unwrap_or_default(),
            ]
        };
        print_table(
            &["id", "at", "state", "terms", "card", "detail"],
            trades.iter().rev().map(row),
        )?;
        let made = desk.store.made_trades(None).await?;
        for (label, state) in [
            ("real", TradeState::Confirmed),
            ("paper", TradeState::Paper),
        ]
        .into_iter()
        .filter(|(_, state)| made.iter().any(|trade| trade.state == *state))
        {
            let totals = trader::positions(&made, state);
            let (spent, received, held) = (
                dollars(totals.spent_usdc),
                dollars(totals.received_usdc),
                count(totals.positions.len(), "card"),
            );
            say!(
                "\n{label}: spent {spent}, received {received}, profit after fees {} USDC, {} \
                 lamports in fees and rent, {held} held",
                totals.profit_usdc,
                totals.lamports
            )?;
            for position in totals.positions {
                say!(
                    "  {}  {}  {}",
                    position.mint,
                    dollars(position.cost_usdc),
                    text::printable(position.name.as_deref().unwrap_or_default())
                )?;
            }
        }
        Ok(())
    }
}

/// The store is not trusted to speak to the admin socket, so a person reads the terms and carries
/// them over.
async fn show_signer_approvals(desk: &TradeService, trade: &Trade) -> anyhow::Result<()> {
    let mandate = Caps::stored(&desk.store)
        .await?
        .signer
        .and_then(|status| status.mandate.ok());
    for intent in trade.intents().filter(|intent| {
        mandate
            .as_ref()
            .is_some_and(|mandate| intent.price_usdc > mandate.confirm_above_usdc)
    }) {
        let terms = if intent.operation == Operation::Buy {
            ["--buy", "--max-price"]
        } else {
            ["--sell", "--min-price"]
        };
        anstream::eprintln!(
            "This is above the mandate's threshold. Unless it has been done, run as the signer's \
             user:\n  slabscout signer approve {} {} {} {}",
            terms[0],
            intent.mint,
            terms[1],
            intent.price_usdc
        );
    }
    Ok(())
}

impl Buy {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        by_hand(
            &config,
            TradeRequest {
                action: if self.flip { Action::Flip } else { Action::Buy },
                mint: self.mint,
                price: self.max_price,
            },
        )
        .await
    }
}

impl Sell {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        by_hand(
            &config,
            TradeRequest {
                action: Action::AcceptBid,
                mint: self.mint,
                price: self.min_price,
            },
        )
        .await
    }
}

async fn by_hand(config: &Config, order: TradeRequest) -> anyhow::Result<()> {
    let desk = desk(config).await?;
    follow(&desk, desk.place(order, Origin::Hand).await?).await
}

/// Waits for the running trader to finish a trade and any that follows it.
async fn follow(desk: &TradeService, mut trade: Trade) -> anyhow::Result<()> {
    loop {
        let detail = text::printable(trade.detail.as_deref().unwrap_or_default());
        match trade.state {
            TradeState::Confirmed | TradeState::Paper => {
                say!(
                    "{}: {} {}",
                    trade.state.name(),
                    trade_terms(&trade),
                    trade.signature.as_deref().unwrap_or(&detail)
                )?;
                if trade.then.is_none() {
                    return Ok(());
                }
                trade.id = trade.follow_up_id();
            }
            TradeState::Proposed => {
                bail!("{detail}. Then run `slabscout trades approve {}`", trade.id)
            }
            state if !state.is_open() => bail!("the trade is {}: {detail}", state.name()),
            TradeState::Intent
                if trade.expires_at
                    < market::time::before(Timestamp::now(), Duration::from_secs(3)) =>
            {
                bail!("no trader took it up in time: is `slabscout run` running?")
            }
            _ => tokio::time::sleep(Duration::from_millis(100)).await,
        }
        trade = desk.find(&trade.id).await?.trade;
    }
}

pub async fn halt(config: Config, reason: Option<String>) -> anyhow::Result<()> {
    // It must hold for a first run too, so it creates the database if there is none.
    let desk = config.desk(&store::Store::open(&config.database).await?);
    let halt = desk
        .halt(reason.as_deref().unwrap_or("halted by hand"))
        .await?;
    Ok(say!(
        "Trading is halted: {}. `slabscout resume` starts it again.",
        text::printable(&halt.reason)
    )?)
}

pub async fn resume(config: Config) -> anyhow::Result<()> {
    desk(&config).await?.resume().await?;
    Ok(say!("Trading has resumed.")?)
}
