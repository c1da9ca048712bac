use std::{
    net::SocketAddr,
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::Path,
    time::Duration,
};

use anyhow::{Context, anyhow};
use clap::Args;
use net::Endpoint;
use notifier::ConsoleStyle;
use sandbox::Sandbox;
use store::Database;
use venues::grailswap::Selection;

use crate::{
    RuleFiles,
    config::{Config, ConfigFiles},
    pipeline::{Pipeline, Role},
};

const CARDS: usize = 600;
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
        let mut rule_files = self.rules.paths.clone();
        if rule_files.is_empty() {
            rule_files.push(folder.path().join("rules.toml"));
            std::fs::write(
                &rule_files[0],
                [engine::STARTER_RULES, MORE_RULES].join("\n"),
            )?;
        }
        let sources = ConfigFiles::without_config(rule_files);
        let mut loaded = sources.load()?;

        let sandbox = Sandbox::start(sandbox::Options::default())
            .await
            .context("cannot start the sandbox")?;
        sandbox.simulate(self.seed, CARDS);
        let (config, url) = (
            &mut loaded.config,
            sandbox
                .url
                .parse::<Endpoint>()
                .map_err(|cause| anyhow!(cause))?,
        );
        (config.listen, config.database) =
            (self.listen, Database::Sqlite(folder.path().join("demo.db")));
        (config.grailswap.url, config.collectorcrypt.url) = (url.clone(), url);
        config.grailswap.api_key = sandbox::API_KEY.to_owned().try_into().ok();
        config.grailswap.webhook_listen = Some(([127, 0, 0, 1], 0).into());
        config.solana.rpc_url = sandbox
            .node_url()
            .parse()
            .map_err(|cause: String| anyhow!(cause))?;
        config.wallets = vec![market::Address(sandbox.world().wallet.to_bytes())];
        // A slower market feed leaves the budget for a quicker look at the wallet.
        (
            config.grailswap.poll_interval,
            config.grailswap.wallet_interval,
        ) = (Duration::from_secs(6), Duration::from_secs(6));
        config.collectorcrypt.page_interval = Duration::from_millis(200);

        let signer = start_signer(folder.path(), &sandbox, config)?;

        let mut pipeline =
            Pipeline::prepare(sources, loaded, net::http::loopback_client()?, &Role::ALL).await?;
        register_webhook(&mut pipeline).await?;
        let until = async {
            drop(
                tokio::time::timeout(
                    self.seconds.map_or(Duration::MAX, Duration::from_secs),
                    signer,
                )
                .await,
            )
        };
        pipeline
            .run(
                ConsoleStyle {
                    json: self.json,
                    simulated: true,
                },
                until,
            )
            .await
    }
}

/// The real signer, with a throwaway wallet that exists only in the sandbox.
fn start_signer(
    folder: &Path,
    sandbox: &Sandbox,
    config: &mut Config,
) -> anyhow::Result<impl Future<Output = ()> + use<>> {
    let [key, mandate, audit_log, socket, admin_socket] = [
        "wallet.json",
        "mandate.toml",
        "audit.log",
        "signer.sock",
        "admin.sock",
    ]
    .map(|name| folder.join(name));
    std::fs::write(&key, sandbox.world().fund_wallet(20_000 * sandbox::USD))?;
    std::fs::set_permissions(&key, std::fs::Permissions::from_mode(0o600))?;
    (config.trading.mode, config.trading.signer_socket) =
        (trader::Mode::Auto, Some(socket.clone()));
    config.trading.sellable = sandbox
        .world()
        .cards_of_wallet()
        .into_iter()
        .take(1)
        .map(|mint| market::Address(mint.to_bytes()))
        .collect();
    let floors: String = config
        .trading
        .sellable
        .iter()
        .map(|mint| format!("sellable.{mint} = 50\n"))
        .collect();
    std::fs::write(&mandate, [MANDATE, &floors].concat())?;
    let serve = super::signer::Serve {
        key,
        mandate,
        audit_log,
        socket,
        admin_socket,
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
    wallet_out: Option<std::path::PathBuf>,
}

impl ServeSandbox {
    pub async fn execute(&self) -> anyhow::Result<()> {
        let sandbox = Sandbox::start(sandbox::Options {
            listen: self.listen,
            ..Default::default()
        })
        .await;
        let sandbox = sandbox.with_context(|| format!("cannot listen on {}", self.listen))?;
        sandbox.simulate(self.seed, CARDS);
        if let Some(path) = &self.wallet_out {
            let keypair = sandbox.world().fund_wallet(20_000 * sandbox::USD);
            let file = std::fs::OpenOptions::new()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(path);
            std::io::Write::write_all(
                &mut file.with_context(|| format!("cannot create {}", path.display()))?,
                keypair.as_bytes(),
            )?;
        }
        tracing::info!(
            "a SIMULATED market is at {}, with the API key {} for wallet {}",
            sandbox.url,
            sandbox::API_KEY,
            sandbox.world().wallet
        );
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?
            .recv()
            .await;
        Ok(())
    }
}

async fn register_webhook(pipeline: &mut Pipeline) -> anyhow::Result<()> {
    let client = pipeline
        .config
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
    pipeline
        .config
        .grailswap
        .webhook_secrets
        .push(secret.try_into().map_err(|cause: &str| anyhow!(cause))?);
    Ok(())
}
