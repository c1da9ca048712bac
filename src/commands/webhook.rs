//! `webhook`: manages the webhook through which GrailSwap pushes events.

use anyhow::{Context, anyhow, bail, ensure};
use clap::{Args, Subcommand};
use net::Secret;
use store::Store;
use venues::grailswap::{GrailSwap, Selection};

use crate::{
    config::Config,
    terminal::{print_table, say},
};

#[derive(Subcommand)]
pub enum Webhook {
    /// Have GrailSwap push market events to a URL, and print the signing secret
    ///
    /// The URL must be public HTTPS on port 443, and lead to `webhook_listen` through your proxy or
    /// tunnel. The key needs the webhooks:manage scope.
    Register {
        /// Such as https://scout.example.com/webhooks/grailswap
        url: String,
    },
    /// Show each webhook and whether it is active
    List,
    /// Have GrailSwap send a signed ping
    Test(Which),
    /// Replace the signing secret, and print the new one
    Rotate(Which),
    /// Resume a webhook that was disabled after failures
    Enable(Which),
    /// Remove a webhook and its queued deliveries
    Delete { id: String },
}

#[derive(Args)]
pub struct Which {
    /// May be left out if there is only one
    id: Option<String>,
}

impl Which {
    async fn id(self, client: &GrailSwap) -> anyhow::Result<String> {
        if let Some(id) = self.id {
            return Ok(id);
        }
        match client.list_webhooks().await?.as_slice() {
            [only] => Ok(only.id.clone()),
            [] => bail!("there is no webhook: create one with `slabscout webhook register URL`"),
            _ => bail!("there are several webhooks: name one of those in `slabscout webhook list`"),
        }
    }
}

impl Webhook {
    pub async fn execute(self, config: Config) -> anyhow::Result<()> {
        let client = connect(&config).await?;
        match self {
            Self::Register { url } => register(&client, &config, &url).await?,
            Self::List => list(&client).await?,
            Self::Test(which) => ping(&client, &which.id(&client).await?).await?,
            Self::Rotate(which) => {
                let id = which.id(&client).await?;
                let secret = client.rotate_webhook_secret(&id).await?;
                hand_over(
                    &secret,
                    "Add it to `webhook_secrets` beside the old one and restart. The old one can \
                     go after a minute.",
                )?;
            }
            Self::Enable(which) => {
                client.enable_webhook(&which.id(&client).await?).await?;
                say!("The webhook is active.")?;
            }
            Self::Delete { id } => {
                client.delete_webhook(&id).await?;
                say!("The webhook is deleted.")?;
            }
        }
        Ok(())
    }
}

async fn connect(config: &Config) -> anyhow::Result<GrailSwap> {
    const NO_KEY: &str = "this needs a GrailSwap key: set `api_key` under [grailswap]";
    ensure!(config.grailswap.api_key.is_some(), NO_KEY);
    // The store holds the key's request budget, which a running pipeline shares.
    let store = Store::open(&config.database).await?;
    let http = net::http::client()?;
    config
        .setup()
        .grailswap_client(&http, &store)
        .context(NO_KEY)
}

async fn register(client: &GrailSwap, config: &Config, url: &str) -> anyhow::Result<()> {
    let url = url.parse().map_err(|cause: String| anyhow!(cause))?;
    let selection = Selection::market(config.grailswap.filters.as_ref());
    let (webhook, secret) = client.create_webhook(&url, &selection).await?;
    anstream::eprintln!(
        "Registered webhook {}.",
        market::text::printable(&webhook.id)
    );
    hand_over(
        &secret,
        "Put it in `webhook_secrets` under [grailswap], set `webhook_listen`, and restart.",
    )?;
    Ok(())
}

async fn ping(client: &GrailSwap, id: &str) -> anyhow::Result<()> {
    let ping = client.test_webhook(id).await?;
    match ping.status_code {
        Some(status @ 200..300) => {
            let latency = ping.latency_ms.unwrap_or_default();
            say!("The ping was answered with {status} in {latency} ms.")?;
            Ok(())
        }
        Some(401) => bail!(
            "the ping was refused with 401: the running `webhook_secrets` lack this webhook's \
             secret"
        ),
        Some(status) => bail!(
            "the ping was answered with {status}: check that the URL leads to /webhooks/grailswap \
             on `webhook_listen`"
        ),
        None => bail!(
            "the ping did not arrive ({}): is `slabscout run` up, and reachable at the URL?",
            ping.error.unwrap_or_default()
        ),
    }
}

/// The secret stands alone on standard output, so that it can go straight to a file.
fn hand_over(secret: &Secret, next_step: &str) -> std::io::Result<()> {
    anstream::eprintln!("GrailSwap shows this signing secret only once. {next_step}");
    say!("{}", secret.expose())
}

async fn list(client: &GrailSwap) -> anyhow::Result<()> {
    let mut rows = Vec::new();
    for webhook in client.list_webhooks().await? {
        let status = match webhook.disabled_reason {
            Some(why) => format!("{} ({why})", webhook.status),
            None => webhook.status,
        };
        rows.push(vec![
            webhook.id,
            webhook.url.to_string(),
            status,
            webhook.consecutive_failures.to_string(),
            webhook.last_success_at.unwrap_or_else(|| "never".into()),
            webhook.events.join(" "),
        ]);
    }
    let headings = [
        "id",
        "host",
        "status",
        ">failures",
        "last success",
        "events",
    ];
    print_table(&headings, rows)?;
    Ok(())
}
