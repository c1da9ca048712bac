use std::{fs::OpenOptions, io::Write, os::unix::fs::OpenOptionsExt, path::PathBuf};

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use market::{Usdc, text};
use notifier::render::dollars;
use serde_json::json;
use signer::Wallet;
use store::Store;
use venues::grailswap::KeyRequest;

use crate::{config::Config, terminal::say};

const AGENT_MADE: &str = "\
If this is the wallet's first key, GrailSwap marks its account as agent-made, \
                          for good. It is then capped at
$50 a trade and $100 a day until a separate, \
                          linked owner approves more. To avoid that, sign in with the wallet at
https://www.grailswap.io/settings/agents \
                          and create the key there.";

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
        let http = net::http::client()?;
        let client = async || {
            ensure!(
                config.grailswap.api_key.is_some(),
                "set `api_key` under [grailswap]"
            );
            config
                .grailswap_client(&http, &Store::open(&config.database).await?)
                .context("there is no key")
        };
        let (path, body): (&[_], _) = match self {
            Self::Create(create) => return create.execute(&config, &http).await,
            Self::Budget => {
                let account = client().await?.account().await?;
                let [per_trade, daily, used, left] = [
                    account.per_trade_usdc,
                    account.daily_usdc,
                    account.used_usdc,
                    account.remaining_usdc,
                ]
                .map(dollars);
                return Ok(say!(
                    "{per_trade} a trade and {daily} in 24 hours: {used} spent or held, {left} \
                     left"
                )?);
            }
            Self::Lower(caps) => (
                &["limits", "lower"],
                json!({"per_tx_usd": caps.per_trade, "daily_usd": caps.daily}),
            ),
            Self::RequestRaise { caps, reason } => (
                &["limits", "requests"],
                json!({"per_tx_usd": caps.per_trade, "daily_usd": caps.daily, "reason": reason}),
            ),
            Self::LinkOwner { username } => (
                &["owner-link"],
                json!({"username": username.trim_start_matches('@')}),
            ),
        };
        let reply = client().await?.manage(path, body).await?;
        match reply["approve_url"].as_str() {
            Some(url) => say!(
                "Asked. The owner approves it within 24 hours at {}",
                text::printable(url)
            )?,
            None => say!("Done.")?,
        }
        if reply["owner_link_required"] == true && path[0] == "limits" {
            say!("The account has no owner yet: see `slabscout key link-owner`.")?;
        }
        Ok(())
    }
}

impl Create {
    async fn execute(self, config: &Config, http: &reqwest::Client) -> anyhow::Result<()> {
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
        let (wallet, url) = (Wallet::read(&self.key)?, &config.grailswap.url);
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
        let issue = async {
            let (nonce, message) = request.challenge(http, url).await?;
            anyhow::Ok(
                request
                    .redeem(
                        http,
                        url,
                        &nonce,
                        &wallet.sign_key_challenge(&message, &nonce)?,
                    )
                    .await?,
            )
        };
        let key = issue
            .await
            .inspect_err(|_| _ = std::fs::remove_file(&self.out))?;
        writeln!(file, "{}", key.expose())?;
        file.sync_all()?;
        Ok(say!(
            "The key for {} is in {}. Give it to slabscout as `api_key` under [grailswap].",
            wallet.address(),
            self.out.display()
        )?)
    }
}
