//! `run`, and the two commands that ask after a running instance: `board` and `ready`.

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
    pub async fn execute(&self, files: ConfigFiles) -> anyhow::Result<()> {
        let mut loaded = super::check::load_for_running(&files)?;
        let config = &mut loaded.config;
        if let Some(address) = self.listen {
            config.listen = address;
        }
        // The flag moves the webhook listener, and never turns it on.
        if let Some(address) = self.webhook_listen
            && config.grailswap.webhook_listen.is_some()
        {
            config.grailswap.webhook_listen = Some(address);
        }
        let token_path = if self.roles.contains(&Role::Api) {
            token::path(config, &files)
        } else {
            None
        };

        let http = net::http::client()?;
        let mut pipeline = Pipeline::prepare(files, loaded, http, &self.roles).await?;
        if let Some(path) = token_path {
            let token = token::read_or_make(&path)?;
            pipeline.config.api.guard_trading_with(token);
            let path = path.display();
            tracing::info!(
                "approving and resuming need the token in {path}: `slabscout board` prints a link \
                 with it"
            );
        }
        let console = ConsoleStyle {
            json: self.json,
            simulated: false,
        };
        pipeline.run(console, std::future::pending()).await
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
    fn address(&self, files: &ConfigFiles) -> anyhow::Result<SocketAddr> {
        let mut address = match self.listen {
            Some(address) => address,
            None => files.config_without_card_words()?.listen,
        };
        if address.ip().is_unspecified() {
            address.set_ip([127, 0, 0, 1].into());
        }
        Ok(address)
    }

    pub fn print_board_link(&self, files: &ConfigFiles) -> anyhow::Result<()> {
        let config = files.config_without_card_words()?;
        let token = match token::path(&config, files) {
            Some(path) => Some(token::read_or_make(&path)?),
            None => config.api.best_token().cloned(),
        };
        let mut link = format!("http://{}/", self.address(files)?);
        // A browser sends no part of a fragment to any server.
        if let Some(token) = token {
            let fragment = serde_urlencoded::to_string([("token", token.expose())])?;
            link = format!("{link}#{fragment}");
        }
        say!("{link}")?;
        Ok(())
    }

    pub async fn check_ready(&self, files: &ConfigFiles) -> anyhow::Result<()> {
        let address = self.address(files)?;
        let request = net::http::loopback_client()?.get(format!("http://{address}/readyz"));
        let reply = request.send().await.map_err(|error| {
            let cause = net::http::root_cause(&error);
            anyhow::anyhow!("nothing answers at {address}: {cause}")
        })?;
        if !reply.status().is_success() {
            anyhow::bail!("not ready: {}", reply.text().await?);
        }
        Ok(())
    }
}
