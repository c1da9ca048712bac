//! `trades`, `buy`, `sell`, `halt` and `resume`.

use anyhow::bail;
use clap::{Args, Subcommand};
use control::{Control, TradeRequest, operations::trading::HaltRequest};
use market::{Action, Address, Operation, Trade, TradeState, Usdc, text};
use notifier::render::{dollars, json_line, trade_terms};
use store::Store;

use super::book::mint_or_link;
use crate::{
    config::Config,
    terminal::{count, print_table, say},
};

const WHO: &str = "a person at the command line";
/// Enough of an id to name a trade in another command.
const SHORT_ID_LENGTH: usize = 12;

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

async fn open_control(config: &Config) -> anyhow::Result<Control> {
    let setup = config.setup();
    let store = setup.required_store().await?;
    Ok(Control::new(setup, store))
}

impl Trades {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        let control = open_control(&config).await?;
        match &self.decision {
            None => self.list(&control).await,
            Some(Decision::Reject { id }) => {
                let trade = control.decide_trade(id, false, WHO).await?;
                say!("Rejected {}.", trade.id)?;
                Ok(())
            }
            Some(Decision::Approve { id }) => {
                let trade = control.find_trade(id).await?;
                if trade.state == TradeState::Proposed {
                    show_signer_approvals(&control, &trade).await?;
                }
                let approved = control.decide_trade(id, true, WHO).await?;
                follow(&control, approved).await
            }
        }
    }

    async fn list(&self, control: &Control) -> anyhow::Result<()> {
        let trades = control.latest_trades(self.limit).await?;
        if self.json {
            for trade in &trades {
                say!("{}", json_line(&serde_json::to_string(trade)?))?;
            }
            return Ok(());
        }
        if let Some(halt) = control.halt_in_force().await? {
            let reason = text::printable(&halt.reason);
            say!("HALTED since {:.0}: {reason}\n", halt.at)?;
        }
        print_table(
            &["id", "at", "state", "terms", "card", "detail"],
            trades.iter().rev().map(trade_row),
        )?;
        show_totals(control, "real", TradeState::Confirmed).await?;
        show_totals(control, "paper", TradeState::Paper).await
    }
}

fn trade_row(trade: &Trade) -> Vec<String> {
    // A follow-up's id differs from its parent's only at the end.
    let id = if trade.is_follow_up() {
        trade.id.clone()
    } else {
        trade.id.chars().take(SHORT_ID_LENGTH).collect()
    };
    let card = match &trade.name {
        Some(name) => name.to_string(),
        None => trade.intent.mint.to_string(),
    };
    vec![
        id,
        format!("{:.0}", trade.created_at),
        trade.state.name().into(),
        trade_terms(trade),
        card,
        trade.detail.clone().unwrap_or_default(),
    ]
}

async fn show_totals(control: &Control, label: &str, state: TradeState) -> anyhow::Result<()> {
    let Some(totals) = control.totals(state).await? else {
        return Ok(());
    };
    let spent = dollars(totals.spent_usdc);
    let received = dollars(totals.received_usdc);
    let held = count(totals.positions.len(), "card");
    say!(
        "\n{label}: spent {spent}, received {received}, profit after fees {} USDC, {} lamports in \
         fees and rent, {held} held",
        totals.profit_usdc,
        totals.lamports
    )?;
    for position in totals.positions {
        let cost = dollars(position.cost_usdc);
        let name = text::printable(position.name.as_deref().unwrap_or_default());
        say!("  {}  {cost}  {name}", position.mint)?;
    }
    Ok(())
}

/// The store is not trusted to speak to the admin socket, so a person reads the terms and carries
/// them over.
async fn show_signer_approvals(control: &Control, trade: &Trade) -> anyhow::Result<()> {
    for leg in control.legs_for_signer_admin(trade).await? {
        let terms = if leg.operation == Operation::Buy {
            format!("--buy {} --max-price {}", leg.mint, leg.price_usdc)
        } else {
            format!("--sell {} --min-price {}", leg.mint, leg.price_usdc)
        };
        anstream::eprintln!(
            "This is above the mandate's threshold. Unless it has been done, run as the signer's \
             user:\n  slabscout signer approve {terms}"
        );
    }
    Ok(())
}

impl Buy {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        let request = TradeRequest {
            action: if self.flip { Action::Flip } else { Action::Buy },
            mint: self.mint,
            price: self.max_price,
        };
        trade_by_hand(&config, request).await
    }
}

impl Sell {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        let request = TradeRequest {
            action: Action::AcceptBid,
            mint: self.mint,
            price: self.min_price,
        };
        trade_by_hand(&config, request).await
    }
}

async fn trade_by_hand(config: &Config, request: TradeRequest) -> anyhow::Result<()> {
    let control = open_control(config).await?;
    let trade = control.place_trade(request).await?;
    follow(&control, trade).await
}

/// Shows the outcome of a trade, and of any sale that follows it.
async fn follow(control: &Control, mut trade: Trade) -> anyhow::Result<()> {
    loop {
        trade = control.wait_for_outcome(trade).await?;
        let state = trade.state.name();
        let detail = text::printable(trade.detail.as_deref().unwrap_or_default());
        match trade.state {
            TradeState::Confirmed | TradeState::Paper => {
                let outcome = trade.signature.as_deref().unwrap_or(&detail);
                say!("{state}: {} {outcome}", trade_terms(&trade))?;
            }
            TradeState::Proposed => {
                bail!("{detail}. Then run `slabscout trades approve {}`", trade.id)
            }
            _ => bail!("the trade is {state}: {detail}"),
        }
        if trade.then.is_none() {
            return Ok(());
        }
        trade = control.find_trade(&trade.follow_up_id()).await?;
    }
}

pub async fn halt(config: Config, reason: Option<String>) -> anyhow::Result<()> {
    // It must hold for a first run too, so it creates the database if there is none.
    let setup = config.setup();
    let store = Store::open(&setup.database).await?;
    let control = Control::new(setup, store);
    let reply = control
        .halt(HaltRequest { reason }, "halted by hand")
        .await?;
    let reason = text::printable(&reply.halt.reason);
    say!("Trading is halted: {reason}. `slabscout resume` starts it again.")?;
    Ok(())
}

pub async fn resume(config: Config) -> anyhow::Result<()> {
    open_control(&config).await?.resume().await?;
    say!("Trading has resumed.")?;
    Ok(())
}
