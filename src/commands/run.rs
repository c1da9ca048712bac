use std::net::SocketAddr;

use clap::Args;
use notifier::ConsoleStyle;

use crate::{
    RuleFiles,
    config::{ConfigFiles, token},
    pipeline::{Pipeline, Role},
    terminal::say,
};

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub rules: RuleFiles,
    /// Run only these roles. It needs Kafka and Postgres
    #[arg(
        long = "role",
        value_delimiter = ',',
        default_value = "ingest,rules,notifier,api",
        ignore_case = true
    )]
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
    pub async fn execute(&self, sources: ConfigFiles) -> anyhow::Result<()> {
        let mut loaded = super::init::load_for_running(&sources)?;
        let config = &mut loaded.config;
        config.listen = self.listen.unwrap_or(config.listen);
        config.grailswap.webhook_listen = config
            .grailswap
            .webhook_listen
            .map(|address| self.webhook_listen.unwrap_or(address));
        let token_path = token::path(config, &sources).filter(|_| self.roles.contains(&Role::Api));
        let mut pipeline =
            Pipeline::prepare(sources, loaded, net::http::client()?, &self.roles).await?;
        if let Some(path) = token_path {
            pipeline
                .config
                .api
                .guard_trading_with(token::read_or_make(&path)?);
            let path = path.display();
            tracing::info!(
                "approving and resuming need the token in {path}: `slabscout board` prints a link \
                 with it"
            );
        }
        pipeline
            .run(
                ConsoleStyle {
                    json: self.json,
                    simulated: false,
                },
                std::future::pending(),
            )
            .await
    }
}

/// Where the running instance listens.
#[derive(Args)]
pub struct Instance {
    /// In place of the configuration's `listen`
    #[arg(long, value_name = "ADDRESS", env = "SLABSCOUT_LISTEN")]
    listen: Option<SocketAddr>,
}

impl Instance {
    fn address(&self, sources: &ConfigFiles) -> anyhow::Result<SocketAddr> {
        let mut address = match self.listen {
            Some(address) => address,
            None => sources.config()?.listen,
        };
        if address.ip().is_unspecified() {
            address.set_ip([127, 0, 0, 1].into());
        }
        Ok(address)
    }

    pub fn print_board_link(&self, sources: &ConfigFiles) -> anyhow::Result<()> {
        let config = sources.config()?;
        let token = match token::path(&config, sources) {
            Some(path) => Some(token::read_or_make(&path)?),
            None => config.api.best_token().cloned(),
        };
        let mut link = format!("http://{}/", self.address(sources)?);
        // A browser sends no part of a fragment to any server.
        if let Some(token) = token {
            link += &format!(
                "#{}",
                serde_urlencoded::to_string([("token", token.expose())])?
            );
        }
        Ok(say!("{link}")?)
    }

    pub async fn check_ready(&self, sources: &ConfigFiles) -> anyhow::Result<()> {
        let address = self.address(sources)?;
        let reply = net::http::loopback_client()?
            .get(format!("http://{address}/readyz"))
            .send()
            .await;
        let reply = reply.map_err(|error| {
            anyhow::anyhow!(
                "nothing answers at {address}: {}",
                net::http::root_cause(&error)
            )
        })?;
        anyhow::ensure!(
            reply.status().is_success(),
            "not ready: {}",
            reply.text().await?
        );
        Ok(())
    }
}
