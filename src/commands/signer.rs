use std::{
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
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
        let buy = self
            .buy
            .zip(self.max_price)
            .map(|terms| (Operation::Buy, terms));
        let sale = self
            .sell
            .zip(self.min_price)
            .map(|terms| (Operation::AcceptBid, terms));
        let (operation, (mint, price_usdc)) = buy
            .or(sale)
            .context("give --buy with --max-price, or --sell with --min-price")?;
        Ok(Intent {
            operation,
            mint,
            party: None,
            price_usdc,
        })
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
                tokio::select! { () = serve.start(net::http::client()?)? => {}, _ = terminate.recv() => {} }
            }
            Self::Inspect {
                wallet,
                terms,
                file,
            } => {
                let mut bytes = String::new();
                let read = std::fs::File::open(&file).and_then(|file| {
                    encoding_rs_io::DecodeReaderBytes::new(file.take(1 << 16))
                        .read_to_string(&mut bytes)
                });
                read.with_context(|| format!("cannot read {}", file.display()))?;
                let (base64, intent): (String, _) = (
                    bytes
                        .trim_start_matches('\u{feff}')
                        .split_whitespace()
                        .collect(),
                    terms.intent()?,
                );
                let inspected = signer::parse(&base64).and_then(|parsed| {
                    signer::inspect(
                        &parsed,
                        &Tables::default(),
                        wallet,
                        &intent,
                        &Limits::default(),
                    )
                });
                let trade = inspected.context("refused")?;
                ensure!(
                    !trade.has_unusual_holder(),
                    "refused: {} is not the seller's usual token account, and only a node can \
                     show that it is theirs",
                    trade.card_before
                );
                say!(
                    "passes: {}, and nothing else that moves value",
                    trade.instruction
                )?;
                say!(
                    "card   {}\nfrom   {}\nto     {}",
                    trade.parties.mint,
                    trade.parties.seller,
                    trade.parties.buyer
                )?;
                say!(
                    "price  {}\nfee    at most {} lamports, paid by {}",
                    dollars(trade.price),
                    trade.fee_lamports,
                    trade.fee_payer
                )?;
            }
            Self::Approve {
                admin_socket,
                terms,
            } => {
                Client(admin_socket).approve(terms.intent()?).await?;
                say!("The signer will allow it once, within 15 minutes.")?;
            }
            Self::Check { mandate } => say!(
                "{}",
                toml::to_string(&read_mandate(&mandate).map_err(anyhow::Error::msg)?)?.trim_end()
            )?,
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
