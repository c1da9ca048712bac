//! `signer`: the process that holds the wallet's key, and its tools.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail, ensure};
use clap::{Args, Subcommand};
use engine::file::Document;
use market::{Address, Intent, Operation, Usdc};
use net::Endpoint;
use notifier::render::dollars;
use signer::{Client, Limits, Mandate, Sockets, Tables, Wallet};
use tokio::signal::unix::{SignalKind, signal};
use venues::solana::{Node, Settings};

use crate::terminal::say;

#[derive(Subcommand)]
pub enum Signer {
    /// Hold the key, and sign what the mandate allows. It reads no slabscout.toml
    Serve(Serve),
    /// Run the static checks on a base64 transaction, offline. Exit 0 passes, and 1 is refused
    Inspect {
        #[arg(long)]
        wallet: Address,
        #[command(flatten)]
        terms: Terms,
        file: PathBuf,
    },
    /// Allow one trade above the mandate's threshold, for 15 minutes
    Approve {
        #[arg(long, value_name = "PATH", env = "SLABSCOUT_ADMIN_SOCKET")]
        admin_socket: PathBuf,
        #[command(flatten)]
        terms: Terms,
    },
    /// Validate a mandate
    Check { mandate: PathBuf },
    /// Check the audit log's chain of hashes
    Verify { audit_log: PathBuf },
}

#[derive(Args)]
pub struct Serve {
    /// A Solana keypair file that only this user can read
    #[arg(long, value_name = "FILE")]
    pub key: PathBuf,
    /// Read again for each request. Without it, nothing is signed
    #[arg(long, value_name = "FILE")]
    pub mandate: PathBuf,
    /// The audit log, which is also the record of what has been spent
    #[arg(long, value_name = "FILE")]
    pub audit_log: PathBuf,
    #[arg(long, value_name = "PATH")]
    pub socket: PathBuf,
    /// For approvals, by this user and root only
    #[arg(long, value_name = "PATH", env = "SLABSCOUT_ADMIN_SOCKET")]
    pub admin_socket: PathBuf,
    /// The trader's user, who may use --socket. May be repeated
    #[arg(long, value_name = "UID")]
    pub allow_uid: Vec<u32>,
    /// The signer's own Solana node [default: the public one]
    #[arg(
        long,
        value_name = "URL",
        env = "SLABSCOUT_SIGNER_RPC_URL",
        hide_env_values = true
    )]
    pub rpc_url: Option<String>,
    /// That node's limit for one method [default: the public node's, which differ by method]
    #[arg(long, value_parser = clap::value_parser!(u32).range(4..=100_000))]
    pub calls_per_10s: Option<u32>,
}

#[derive(Args)]
pub struct Terms {
    /// The card that it buys
    #[arg(
        long,
        value_name = "MINT",
        requires = "max_price",
        required_unless_present = "sell",
        conflicts_with = "sell"
    )]
    buy: Option<Address>,
    #[arg(long, value_name = "USDC")]
    max_price: Option<Usdc>,
    /// The card that it sells into a bid
    #[arg(long, value_name = "MINT", requires = "min_price")]
    sell: Option<Address>,
    /// Before the fee
    #[arg(long, value_name = "USDC")]
    min_price: Option<Usdc>,
}

impl Terms {
    fn intent(&self) -> anyhow::Result<Intent> {
        if let Some(mint) = self.buy
            && let Some(price_usdc) = self.max_price
        {
            return Ok(Intent {
                operation: Operation::Buy,
                mint,
                party: None,
                price_usdc,
            });
        }
        if let Some(mint) = self.sell
            && let Some(price_usdc) = self.min_price
        {
            return Ok(Intent {
                operation: Operation::AcceptBid,
                mint,
                party: None,
                price_usdc,
            });
        }
        bail!("give --buy with --max-price, or --sell with --min-price")
    }
}

fn read_mandate(path: &Path) -> Result<Mandate, String> {
    Document::read(path)
        .and_then(|document| document.parse())
        .map_err(|error| error.to_string())
}

impl Serve {
    pub fn start(self, http: reqwest::Client) -> anyhow::Result<impl Future<Output = ()> + use<>> {
        let mut settings = Settings {
            calls_per_10s: self.calls_per_10s.map(|calls| calls as usize),
            ..Settings::default()
        };
        if let Some(url) = &self.rpc_url {
            settings.rpc_url = url
                .parse::<Endpoint>()
                .map_err(|cause| anyhow!("--rpc-url: {cause}"))?;
        }
        let wallet = Wallet::read(&self.key)?;
        tracing::info!(
            "signing for {} at {}",
            wallet.address(),
            self.socket.display()
        );
        if let Err(cause) = read_mandate(&self.mandate) {
            tracing::warn!("nothing is signed until there is a mandate: {cause}");
        }
        let mandate = Box::new(move || read_mandate(&self.mandate));
        let signer =
            signer::Signer::new(wallet, mandate, Node::new(http, &settings), &self.audit_log)?;
        Ok(signer.serve(Sockets {
            trader: self.socket,
            trader_uids: self.allow_uid,
            admin: self.admin_socket,
        })?)
    }
}

impl Signer {
    pub async fn execute(self) -> anyhow::Result<()> {
        match self {
            Self::Serve(serve) => {
                let mut terminate = signal(SignalKind::terminate())?;
                let serving = serve.start(net::http::client()?)?;
                tokio::select! {
                    () = serving => {}
                    _ = terminate.recv() => {}
                }
            }
            Self::Inspect {
                wallet,
                terms,
                file,
            } => inspect(wallet, &terms, &file)?,
            Self::Approve {
                admin_socket,
                terms,
            } => {
                Client(admin_socket).approve(terms.intent()?).await?;
                say!("The signer will allow it once, within 15 minutes.")?;
            }
            Self::Check { mandate } => {
                let mandate = read_mandate(&mandate).map_err(anyhow::Error::msg)?;
                say!("{}", toml::to_string(&mandate)?.trim_end())?;
            }
            Self::Verify { audit_log } => {
                let (entries, signatures, head) = signer::verify_journal(&audit_log)?;
                say!(
                    "ok: {entries} entries, {signatures} of them signatures. The last hash is \
                     {head}"
                )?;
            }
        }
        Ok(())
    }
}

fn inspect(wallet: Address, terms: &Terms, file: &Path) -> anyhow::Result<()> {
    let base64 = read_base64(file).with_context(|| format!("cannot read {}", file.display()))?;
    let intent = terms.intent()?;
    let parsed = signer::parse(&base64).context("refused")?;
    let trade = signer::inspect(
        &parsed,
        &Tables::default(),
        wallet,
        &intent,
        &Limits::default(),
    )
    .context("refused")?;
    ensure!(
        !trade.has_unusual_holder(),
        "refused: {} is not the seller's usual token account, and only a node can show that it is \
         theirs",
        trade.card_before
    );
    say!(
        "passes: {}, and nothing else that moves value",
        trade.instruction
    )?;
    say!("card   {}", trade.parties.mint)?;
    say!("from   {}", trade.parties.seller)?;
    say!("to     {}", trade.parties.buyer)?;
    say!("price  {}", dollars(trade.price))?;
    say!(
        "fee    at most {} lamports, paid by {}",
        trade.fee_lamports,
        trade.fee_payer
    )?;
    Ok(())
}

/// Without the byte order mark and line breaks that an editor may have added.
fn read_base64(path: &Path) -> std::io::Result<String> {
    const MAX_BYTES: u64 = 1 << 16;
    let file = std::fs::File::open(path)?.take(MAX_BYTES);
    let mut text = String::new();
    encoding_rs_io::DecodeReaderBytes::new(file).read_to_string(&mut text)?;
    Ok(text
        .trim_start_matches('\u{feff}')
        .split_whitespace()
        .collect())
}
