use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, anyhow};
use clap::Args;
use notifier::ConsoleStyle;
use sandbox::Sandbox;
use store::Database;
use venues::{Endpoint, grailswap::Selection};

use crate::{
    RuleFiles,
    config::Sources,
    pipeline::{Pipeline, Role},
};

const CARDS: usize = 600;
/// Beside the starter rules, so that the demo shows every kind of rule.
const MORE_RULES: &str = include_str!("demo-rules.toml");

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
            "this is a SIMULATED market: its cards and prices are made up, and nothing leaves this machine. Ctrl-C stops it"
        );
        let folder =
            tempfile::Builder::new().prefix("slabscout-demo-").tempdir().context("cannot create a temporary folder")?;
        let mut rule_files = self.rules.paths.clone();
        if rule_files.is_empty() {
            rule_files.push(folder.path().join("rules.toml"));
            std::fs::write(&rule_files[0], [rules::STARTER_RULES, MORE_RULES].join("\n"))?;
        }
        let sources = Sources::without_config(rule_files);
        let mut loaded = sources.load()?;

        let sandbox = Sandbox::start(sandbox::Options::default()).await.context("cannot start the sandbox")?;
        sandbox.simulate(self.seed, CARDS);
        let (config, url) = (&mut loaded.config, sandbox.url.parse::<Endpoint>().map_err(|cause| anyhow!(cause))?);
        (config.listen, config.database) = (self.listen, Database::Sqlite(folder.path().join("demo.db")));
        (config.grailswap.url, config.collectorcrypt.url) = (url.clone(), url);
        config.grailswap.api_key = sandbox::API_KEY.to_owned().try_into().ok();
        config.grailswap.webhook_listen = Some(([127, 0, 0, 1], 0).into());
        config.solana.rpc_url = sandbox.node_url().parse().map_err(|cause: String| anyhow!(cause))?;
        config.wallets = vec![market::Address(sandbox.world().wallet.to_bytes())];
        // A slower market feed leaves the budget for a quicker look at the wallet.
        (config.grailswap.poll_interval, config.grailswap.wallet_interval) =
            (Duration::from_secs(6), Duration::from_secs(6));
        config.collectorcrypt.page_interval = Duration::from_millis(200);

        let mut pipeline = Pipeline::prepare(sources, loaded, venues::http::loopback_client()?, &Role::ALL).await?;
        register_webhook(&mut pipeline).await?;
        let until = tokio::time::sleep(self.seconds.map_or(Duration::MAX, Duration::from_secs));
        pipeline.run(ConsoleStyle { json: self.json, simulated: true }, until).await
    }
}

#[derive(Args)]
pub struct ServeSandbox {
    /// Where GrailSwap's and Collector Crypt's APIs are served. The Solana node is at /solana
    #[arg(long, default_value = "127.0.0.1:8899", value_name = "ADDRESS", env = "SLABSCOUT_LISTEN")]
    listen: SocketAddr,
    /// One seed always gives the same market
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

impl ServeSandbox {
    pub async fn execute(&self) -> anyhow::Result<()> {
        let sandbox = Sandbox::start(sandbox::Options { listen: self.listen, ..Default::default() }).await;
        let sandbox = sandbox.with_context(|| format!("cannot listen on {}", self.listen))?;
        sandbox.simulate(self.seed, CARDS);
        tracing::info!(
            "a SIMULATED market is at {}, with the API key {} for wallet {}",
            sandbox.url,
            sandbox::API_KEY,
            sandbox.world().wallet
        );
        Ok(tokio::signal::ctrl_c().await?)
    }
}

async fn register_webhook(pipeline: &mut Pipeline) -> anyhow::Result<()> {
    let client = pipeline.config.grailswap_client(&pipeline.http, &pipeline.store).context("the sandbox has no key")?;
    let address = pipeline.webhook_listener.as_ref().context("the webhook listener is not bound")?.local_addr()?;
    let url = format!("http://{address}/webhooks/grailswap").parse().map_err(|cause: String| anyhow!(cause))?;
    let (_, secret) = client.create_webhook(&url, &Selection::market(None)).await?;
    pipeline.config.grailswap.webhook_secrets.push(secret.try_into().map_err(|cause: &str| anyhow!(cause))?);
    Ok(())
}
