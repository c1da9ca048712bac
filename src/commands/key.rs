//! `key`: manages the GrailSwap key and its caps.

use std::{fs::OpenOptions, io::Write, os::unix::fs::OpenOptionsExt, path::PathBuf};

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use market::{Usdc, text};
use net::Secret;
use notifier::render::dollars;
use serde_json::{Value, json};
use signer::Wallet;
use store::Store;
use venues::grailswap::{GrailSwap, KeyRequest};

use crate::{config::Config, terminal::say};

const AGENT_MADE: &str = "\
    If this is the wallet's first key, GrailSwap marks its account as agent-made, for good. It is \
    then capped at\n\
    $50 a trade and $100 a day until a separate, linked owner approves more. To avoid that, sign \
    in with the wallet at\n\
    https://www.grailswap.io/settings/agents and create the key there.";

#[derive(Subcommand)]
pub enum Key {
    /// Get a GrailSwap API key by signing its challenge. Run it once, as the signer's user
    Create(Create),
    /// Show the key's caps, and what is left of them
    Budget,
    /// Lower the key's caps, at once
    Lower(NewCaps),
    /// Ask the linked owner for higher caps
    RequestRaise {
        #[command(flatten)]
        caps: NewCaps,
        #[arg(long)]
        reason: String,
    },
    /// Ask a GrailSwap user to become the account's owner
    LinkOwner { username: String },
}

#[derive(Args)]
#[group(required = true)]
pub struct NewCaps {
    #[arg(long, value_name = "USDC")]
    per_trade: Option<Usdc>,
    #[arg(long, value_name = "USDC")]
    daily: Option<Usdc>,
}

#[derive(Args)]
#[command(after_help = AGENT_MADE)]
pub struct Create {
    /// The wallet's keypair file
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// Where to write the API key, which GrailSwap shows only once
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// You state that you are at least 18 years old
    #[arg(long)]
    i_am_18_or_older: bool,
    /// You state that you are not in Washington State
    #[arg(long)]
    i_am_not_in_washington: bool,
    /// You accept that a first key made this way marks the account as agent-made
    #[arg(long)]
    accept_agent_made: bool,
    #[arg(long, value_name = "USDC", default_value = "50")]
    per_trade: Usdc,
    #[arg(long, value_name = "USDC", default_value = "100")]
    daily: Usdc,
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "market,trades,webhooks:manage"
    )]
    scopes: Vec<String>,
}

impl Key {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        match self {
            Self::Create(create) => create.execute(&config).await,
            Self::Budget => print_budget(&connect(&config).await?).await,
            Self::Lower(caps) => {
                let body = json!({"per_tx_usd": caps.per_trade, "daily_usd": caps.daily});
                change_limits(&config, "lower", body).await
            }
            Self::RequestRaise { caps, reason } => {
                let body = json!({
                    "per_tx_usd": caps.per_trade,
                    "daily_usd": caps.daily,
                    "reason": reason,
                });
                change_limits(&config, "requests", body).await
            }
            Self::LinkOwner { username } => {
                let body = json!({"username": username.trim_start_matches('@')});
                let client = connect(&config).await?;
                let reply = client.manage(&["owner-link"], body).await?;
                print_outcome(&reply)?;
                Ok(())
            }
        }
    }
}

async fn connect(config: &Config) -> anyhow::Result<GrailSwap> {
    const NO_KEY: &str = "set `api_key` under [grailswap]";
    ensure!(config.grailswap.api_key.is_some(), NO_KEY);
    let http = net::http::client()?;
    let store = Store::open(&config.database).await?;
    config
        .setup()
        .grailswap_client(&http, &store)
        .context(NO_KEY)
}

async fn print_budget(client: &GrailSwap) -> anyhow::Result<()> {
    let limits = client.account().await?;
    say!(
        "{} a trade and {} in 24 hours: {} spent or held, {} left",
        dollars(limits.per_trade_usdc),
        dollars(limits.daily_usdc),
        dollars(limits.used_usdc),
        dollars(limits.remaining_usdc)
    )?;
    Ok(())
}

async fn change_limits(config: &Config, action: &str, body: Value) -> anyhow::Result<()> {
    let client = connect(config).await?;
    let reply = client.manage(&["limits", action], body).await?;
    print_outcome(&reply)?;
    if reply["owner_link_required"] == true {
        say!("The account has no owner yet: see `slabscout key link-owner`.")?;
    }
    Ok(())
}

fn print_outcome(reply: &Value) -> std::io::Result<()> {
    match reply["approve_url"].as_str() {
        Some(url) => say!(
            "Asked. The owner approves it within 24 hours at {}",
            text::printable(url)
        ),
        None => say!("Done."),
    }
}

impl Create {
    async fn execute(self, config: &Config) -> anyhow::Result<()> {
        anstream::eprintln!("{AGENT_MADE}\n");
        ensure!(
            self.accept_agent_made,
            "to create the key here anyway, add --accept-agent-made"
        );
        ensure!(
            self.i_am_18_or_older && self.i_am_not_in_washington,
            "GrailSwap needs both of these to be true. If they are, add --i-am-18-or-older and \
             --i-am-not-in-washington"
        );
        let wallet = Wallet::read(&self.key)?;
        let request = KeyRequest {
            wallet_address: wallet.address(),
            label: "slabscout".into(),
            scopes: self.scopes,
            per_tx_cap_micro_usdc: self.per_trade.micro().to_string(),
            daily_cap_micro_usdc: self.daily.micro().to_string(),
            attested_not_wa: self.i_am_not_in_washington,
            attested_age_18: self.i_am_18_or_older,
        };
        // Opened first: a key that could not be saved would be lost, and the account may have only
        // one.
        let file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&self.out);
        let mut file = file.with_context(|| format!("cannot create {}", self.out.display()))?;
        let key = match issue_key(config, &wallet, request).await {
            Ok(key) => key,
            Err(error) => {
                let _ = std::fs::remove_file(&self.out);
                return Err(error);
            }
        };
        writeln!(file, "{}", key.expose())?;
        file.sync_all()?;
        say!(
            "The key for {} is in {}. Give it to slabscout as `api_key` under [grailswap].",
            wallet.address(),
            self.out.display()
        )?;
        Ok(())
    }
}

async fn issue_key(
    config: &Config,
    wallet: &Wallet,
    request: KeyRequest,
) -> anyhow::Result<Secret> {
    let http = net::http::client()?;
    let url = &config.grailswap.url;
    let (nonce, message) = request.challenge(&http, url).await?;
    let signature = wallet.sign_key_challenge(&message, &nonce)?;
    Ok(request.redeem(&http, url, &nonce, &signature).await?)
}
