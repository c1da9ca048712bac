use std::net::SocketAddr;

use clap::Args;
use notifier::ConsoleStyle;

use crate::{
    RuleFiles,
    config::Sources,
    pipeline::{Pipeline, Role},
};

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub rules: RuleFiles,
    /// Run only these roles. It needs Kafka and Postgres
    #[arg(long = "role", value_delimiter = ',', default_value = "ingest,rules,notifier,api", ignore_case = true)]
    roles: Vec<Role>,
    /// In place of `listen`, for replicas that share a configuration and a machine
    #[arg(long, value_name = "ADDRESS", env = "SLABSCOUT_LISTEN")]
    listen: Option<SocketAddr>,
    /// In place of `webhook_listen`, likewise
    #[arg(long, value_name = "ADDRESS", env = "SLABSCOUT_WEBHOOK_LISTEN")]
    webhook_listen: Option<SocketAddr>,
    /// Have console channels print one JSON alert per line
    #[arg(long)]
    json: bool,
}

impl Run {
    pub async fn execute(&self, sources: Sources) -> anyhow::Result<()> {
        let mut loaded = super::init::load_for_running(&sources)?;
        let config = &mut loaded.config;
        config.listen = self.listen.unwrap_or(config.listen);
        config.grailswap.webhook_listen =
            config.grailswap.webhook_listen.map(|address| self.webhook_listen.unwrap_or(address));
        let pipeline = Pipeline::prepare(sources, loaded, venues::http::client()?, &self.roles).await?;
        pipeline.run(ConsoleStyle { json: self.json, simulated: false }, std::future::pending()).await
    }
}

#[derive(Args)]
pub struct Ready {
    /// In place of the configuration's `listen`
    #[arg(long, value_name = "ADDRESS", env = "SLABSCOUT_LISTEN")]
    listen: Option<SocketAddr>,
}

impl Ready {
    pub async fn execute(&self, sources: &Sources) -> anyhow::Result<()> {
        let mut address = self.listen.map_or_else(|| sources.config().map(|config| config.listen), Ok)?;
        if address.ip().is_unspecified() {
            address.set_ip([127, 0, 0, 1].into());
        }
        let reply = venues::http::loopback_client()?.get(format!("http://{address}/readyz")).send().await;
        let reply = reply
            .map_err(|error| anyhow::anyhow!("nothing answers at {address}: {}", venues::http::root_cause(&error)))?;
        anyhow::ensure!(reply.status().is_success(), "not ready: {}", reply.text().await?);
        Ok(())
    }
}
