//! `demo` runs the whole pipeline on a simulated market. `sandbox` serves that market alone.

use std::{
    io::Write,
    net::SocketAddr,
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow};
use clap::Args;
use net::Endpoint;
use notifier::ConsoleStyle;
use sandbox::Sandbox;
use store::Database;
use tokio::signal::unix::{SignalKind, signal};
use venues::grailswap::Selection;

use crate::{
    RuleFiles,
    config::{Config, ConfigFiles},
    pipeline::{Pipeline, Role},
};

const CARDS: usize = 600;
const WALLET_BALANCE: u64 = 20_000 * sandbox::USD;
/// Beside the starter rules, so that the demo shows every kind of rule.
const MORE_RULES: &str = include_str!("demo-rules.toml");

const MANDATE: &str = include_str!("demo-mandate.toml");

#[derive(Args)]
pub struct Demo {
    #[command(flatten)]
    rules: RuleFiles,
    /// One seed always gives the same market
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Stop after this long
    #[arg(long)]
    seconds: Option<u64>,
    /// Where to serve health and metrics
    #[arg(long, default_value = "127.0.0.1:0", value_name = "ADDRESS")]
    listen: SocketAddr,
    /// Print one JSON alert per line
    #[arg(long)]
    json: bool,
}

impl Demo {
    pub async fn execute(&self) -> anyhow::Result<()> {
        tracing::info!(
            "this is a SIMULATED market: its cards and prices are made up, and nothing leaves \
             this machine. Ctrl-C stops it"
        );
        let folder = tempfile::Builder::new()
            .prefix("slabscout-demo-")
            .tempdir()
            .context("cannot create a temporary folder")?;
        let files = ConfigFiles::without_config(self.rule_files(folder.path())?);
        let mut loaded = files.load()?;

        let sandbox = Sandbox::start(sandbox::Options::default())
            .await
            .context("cannot start the sandbox")?;
        sandbox.simulate(self.seed, CARDS);
        let config = &mut loaded.config;
        config.listen = self.listen;
        config.database = Database::Sqlite(folder.path().join("demo.db"));
        point_at_sandbox(config, &sandbox)?;
        let signer = start_signer(folder.path(), &sandbox, config)?;

        let http = net::http::loopback_client()?;
        let mut pipeline = Pipeline::prepare(files, loaded, http, &Role::ALL).await?;
        register_webhook(&mut pipeline).await?;

        let time_limit = self.seconds.map_or(Duration::MAX, Duration::from_secs);
        // The signer serves while this is awaited. Whichever of the two ends first ends the demo.
        let until = async {
            let _ = tokio::time::timeout(time_limit, signer).await;
        };
        let console = ConsoleStyle {
            json: self.json,
            simulated: true,
        };
        pipeline.run(console, until).await
    }

    /// The user's rule files, or else the demo's own, which it writes into `folder`.
    fn rule_files(&self, folder: &Path) -> std::io::Result<Vec<PathBuf>> {
        if !self.rules.paths.is_empty() {
            return Ok(self.rules.paths.clone());
        }
        let path = folder.join("rules.toml");
        std::fs::write(&path, [engine::STARTER_RULES, MORE_RULES].join("\n"))?;
        Ok(vec![path])
    }
}

/// Has every source read the sandbox, so that nothing leaves this machine.
fn point_at_sandbox(config: &mut Config, sandbox: &Sandbox) -> anyhow::Result<()> {
    let url = sandbox
        .url
        .parse::<Endpoint>()
        .map_err(|cause| anyhow!(cause))?;
    config.wallets = vec![market::Address(sandbox.world().wallet.to_bytes())];

    config.grailswap.url = url.clone();
    config.grailswap.api_key = sandbox::API_KEY.to_owned().try_into().ok();
    config.grailswap.webhook_listen = Some(([127, 0, 0, 1], 0).into());
    // A slower market feed leaves the budget for a quicker look at the wallet.
    config.grailswap.poll_interval = Duration::from_secs(6);
    config.grailswap.wallet_interval = Duration::from_secs(6);

    config.collectorcrypt.url = url;
    config.collectorcrypt.page_interval = Duration::from_millis(200);

    config.solana.rpc_url = sandbox
        .node_url()
        .parse()
        .map_err(|cause: String| anyhow!(cause))?;
    Ok(())
}

/// The real signer, with a throwaway wallet that exists only in the sandbox.
fn start_signer(
    folder: &Path,
    sandbox: &Sandbox,
    config: &mut Config,
) -> anyhow::Result<impl Future<Output = ()> + use<>> {
    let key = folder.join("wallet.json");
    std::fs::write(&key, sandbox.world().fund_wallet(WALLET_BALANCE))?;
    std::fs::set_permissions(&key, std::fs::Permissions::from_mode(0o600))?;

    // One of the wallet's cards may be sold, so that the demo shows a sale too.
    let mut mandate_text = MANDATE.to_owned();
    let held_cards = sandbox.world().cards_of_wallet();
    if let Some(card) = held_cards.first() {
        let mint = market::Address(card.to_bytes());
        config.trading.sellable = vec![mint];
        mandate_text += &format!("sellable.{mint} = 50\n");
    }
    let mandate = folder.join("mandate.toml");
    std::fs::write(&mandate, mandate_text)?;

    let socket = folder.join("signer.sock");
    config.trading.mode = trader::Mode::Auto;
    config.trading.signer_socket = Some(socket.clone());
    let serve = super::signer::Serve {
        key,
        mandate,
        audit_log: folder.join("audit.log"),
        socket,
        admin_socket: folder.join("admin.sock"),
        allow_uid: Vec::new(),
        rpc_url: Some(sandbox.node_url()),
        calls_per_10s: None,
    };
    serve.start(net::http::loopback_client()?)
}

#[derive(Args)]
pub struct ServeSandbox {
    /// Where GrailSwap's and Collector Crypt's APIs are served. The Solana node is at /solana
    #[arg(
        long,
        default_value = "127.0.0.1:8890",
        value_name = "ADDRESS",
        env = "SLABSCOUT_LISTEN"
    )]
    listen: SocketAddr,
    /// One seed always gives the same market
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Write the keypair of a funded throwaway wallet here, to try trading with
    #[arg(long, value_name = "FILE")]
    wallet_out: Option<PathBuf>,
}

impl ServeSandbox {
    pub async fn execute(&self) -> anyhow::Result<()> {
        let options = sandbox::Options {
            listen: self.listen,
            ..Default::default()
        };
        let sandbox = Sandbox::start(options)
            .await
            .with_context(|| format!("cannot listen on {}", self.listen))?;
        sandbox.simulate(self.seed, CARDS);
        if let Some(path) = &self.wallet_out {
            let keypair = sandbox.world().fund_wallet(WALLET_BALANCE);
            let mut file = std::fs::OpenOptions::new()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(path)
                .with_context(|| format!("cannot create {}", path.display()))?;
            file.write_all(keypair.as_bytes())?;
        }
        tracing::info!(
            "a SIMULATED market is at {}, with the API key {} for wallet {}",
            sandbox.url,
            sandbox::API_KEY,
            sandbox.world().wallet
        );
        signal(SignalKind::terminate())?.recv().await;
        Ok(())
    }
}

/// Has the sandbox's GrailSwap push its events to the pipeline.
async fn register_webhook(pipeline: &mut Pipeline) -> anyhow::Result<()> {
    let client = pipeline
        .config
        .setup()
        .grailswap_client(&pipeline.http, &pipeline.store)
        .context("the sandbox has no key")?;
    let address = pipeline
        .webhook_listener
        .as_ref()
        .context("the webhook listener is not bound")?
        .local_addr()?;
    let url = format!("http://{address}/webhooks/grailswap")
        .parse()
        .map_err(|cause: String| anyhow!(cause))?;
    let (_, secret) = client
        .create_webhook(&url, &Selection::market(None))
        .await?;
    let secret = secret.try_into().map_err(|cause: &str| anyhow!(cause))?;
    pipeline.config.grailswap.webhook_secrets.push(secret);
    Ok(())
}
