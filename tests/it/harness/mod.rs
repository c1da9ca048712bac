//! One installation in a temporary folder, with a sandbox for the outside world and a receiver for
//! its alerts.

mod broker;
pub mod chats;
mod cluster;
mod postgres;
mod process;
mod receiver;
pub mod trading;

use std::{
    path::PathBuf,
    sync::{
        MutexGuard,
        atomic::{AtomicU16, Ordering},
    },
    time::{Duration, Instant},
};

pub use broker::Broker;
pub use cluster::{Cluster, Replica};
use market::{Alert, AlertData, AlertKind};
pub use postgres::Postgres;
pub use process::{Finished, Process};
pub use receiver::Receiver;
use sandbox::{CardSpec, Pubkey, Sandbox, World, address};
use serde_json::{Value, json};
use store::RoutedAlert;
use tempfile::TempDir;

pub const SECRET_IN: &str = "whsec_aW5jb21pbmctd2ViaG9vay1rZXktMDAw";
pub const SECRET_OUT: &str = "whsec_b3V0Z29pbmctd2ViaG9vay1rZXktMDAw";
pub const DEAL: &str = "[[rule]]\nid = 'deal'\nmax_price_to_insured_pct = 80\n";
pub const FLIP: &str = "[[rule]]\nid = 'flip'\non = 'arbitrage'\n";
pub const GONE: &str = "[[rule]]\nid = 'gone'\non = 'removal'\n";
/// Generous, since it is only ever spent by a test that fails.
const PATIENCE: Duration = Duration::from_secs(60);

/// Waits until `condition` holds.
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !condition().await {
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

/// Below the range from which the system picks, so that no outgoing connection takes it in the
/// meantime.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + (std::process::id() % 20) as u16 * 1_000;
    loop {
        let port = first + TAKEN.fetch_add(1, Ordering::Relaxed);
        if std::net::TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

/// A GrailSwap event for a card that is insured at $100.
pub fn listing_event(label: &str, price: &str) -> Value {
    json!({
        "id": label,
        "type": "market.listing.created",
        "created_at": jiff::Timestamp::now(),
        "data": {
            "mint": address(label).to_string(),
            "seller": address("seller").to_string(),
            "name": label,
            "grader": "PSA",
            "grade": "GEM-MT 10",
            "price_usdc": price,
            "insured_value_usdc": "100",
        },
    })
}

/// The end of that card's listing at $70.
pub fn removal_event(label: &str, reason: &str) -> Value {
    let mut event = listing_event(label, "70");
    event["type"] = "market.listing.removed".into();
    event["data"]["reason"] = reason.into();
    event
}

/// An alert for the channel `team`, to put straight into a store.
pub fn blank_alert(id: &str) -> RoutedAlert {
    let alert = Alert {
        id: id.into(),
        kind: AlertKind::Listing,
        created_at: jiff::Timestamp::now(),
        data: AlertData::default(),
    };
    RoutedAlert {
        alert,
        channels: vec!["team".into()],
    }
}

pub struct Site {
    pub sandbox: Sandbox,
    pub receiver: Receiver,
    pub api_port: u16,
    pub hook_port: u16,
    pub http: reqwest::Client,
    config: toml::Table,
    folder: TempDir,
}

impl Site {
    /// Only the webhook listener is on. Every URL points at the sandbox.
    pub async fn new(rules: &str) -> Self {
        Self::with_options(rules, sandbox::Options::default()).await
    }

    /// It follows the chain too.
    pub async fn on_chain(rules: &str) -> Self {
        let mut site = Self::new(rules).await;
        site.follow_chain();
        site
    }

    pub async fn with_options(rules: &str, options: sandbox::Options) -> Self {
        let mut site = Self {
            sandbox: Sandbox::start(options).await.unwrap(),
            receiver: Receiver::start().await,
            api_port: free_port(),
            hook_port: free_port(),
            http: net::http::loopback_client().unwrap(),
            config: toml::Table::new(),
            folder: TempDir::new().unwrap(),
        };
        let url = &site.sandbox.url;
        let receiver = &site.receiver;
        let api_port = site.api_port;
        let hook_port = site.hook_port;
        let base = format!(
            "listen = '127.0.0.1:{api_port}'
             rule_files = ['rules.toml']
             channel = [{{ id = 'team', kind = 'webhook', url = '{}', secret = '{SECRET_OUT}' }}]
             grailswap = {{ url = '{url}', webhook_listen = '127.0.0.1:{hook_port}', \
             webhook_secrets = ['{SECRET_IN}'] }}
             solana = {{ rpc_url = '{url}/solana', enabled = false }}
             collectorcrypt = {{ url = '{url}', enabled = false, page_interval = '60ms' }}",
            receiver.url
        );
        site.configure(&base);
        site.write("rules.toml", rules);
        site
    }

    /// Sets keys in `slabscout.toml`, and keeps the others.
    pub fn configure(&mut self, settings: &str) {
        for (key, value) in settings.parse::<toml::Table>().unwrap() {
            match (self.config.get_mut(&key), value) {
                (Some(toml::Value::Table(section)), toml::Value::Table(more)) => {
                    section.extend(more)
                }
                (_, value) => {
                    self.config.insert(key, value);
                }
            }
        }
        self.write("slabscout.toml", self.config.to_string());
    }

    /// Switches off the webhook listener. Beside an API key it counts as down, since no webhook is
    /// registered.
    pub fn take_no_webhooks(&mut self) {
        let grailswap = self.config["grailswap"].as_table_mut().unwrap();
        grailswap.remove("webhook_listen");
        grailswap.remove("webhook_secrets");
        self.configure("");
    }

    /// Adds channels, each an inline table, beside the webhook.
    pub fn add_channels(&mut self, tables: &[String]) {
        let team = &self.config["channel"][0];
        self.configure(&format!("channel = [{team}, {}]", tables.join(", ")));
    }

    pub fn poll_grailswap(&mut self) {
        self.configure(&format!(
            "grailswap = {{ api_key = '{}', poll_interval = '1s' }}",
            sandbox::API_KEY
        ));
    }

    /// Switches on the chain, and the catalogue that gives its listings their facts.
    pub fn follow_chain(&mut self) {
        self.configure("solana.enabled = true\ncollectorcrypt.enabled = true");
    }

    /// Mints an unlisted card that is insured at $100.
    pub fn mint(&self, name: &str) -> Pubkey {
        self.world().mint(CardSpec::insured(name, 100))
    }

    /// Bids from a wallet whose escrow holds exactly the bid.
    pub fn bid(&self, mint: Pubkey, bidder: &str, dollars: u64) {
        let mut world = self.world();
        world.fund(address(bidder), dollars * sandbox::USD);
        world.bid(mint, address(bidder), dollars * sandbox::USD, None);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.sandbox.world()
    }

    /// Mints a card that is insured at $100, and lists it.
    pub fn list(&self, name: &str, dollars: u64) -> Pubkey {
        let mut world = self.world();
        let mint = world.mint(CardSpec::insured(name, 100));
        world.list(mint, dollars * sandbox::USD);
        mint
    }

    /// The time and status of each request to the sandbox whose target holds `part`.
    pub fn requests(&self, part: &str) -> Vec<(Instant, u16)> {
        let world = self.world();
        world
            .requests
            .iter()
            .filter(|(_, target, _)| target.contains(part))
            .map(|(at, _, code)| (*at, *code))
            .collect()
    }

    /// How many calls the node has refused as too many.
    pub fn throttled_calls(&self) -> usize {
        self.requests("/solana/")
            .iter()
            .filter(|(_, status)| *status == 429)
            .count()
    }

    pub async fn wait_for_listings(&self, count: u32) {
        self.wait_for_metric("inventory{item=\"listings\"}", count)
            .await;
    }

    /// Waits for an alert of this type whose message holds `part`.
    pub async fn hears(&self, kind: &str, part: &str) {
        let fits = |alert: &Value| {
            alert["type"] == kind && alert["data"]["message"].to_string().contains(part)
        };
        eventually(&format!("{kind} with {part:?}"), async || {
            self.receiver.inbox().accepted.iter().any(fits)
        })
        .await;
    }

    pub fn spawn(&self, arguments: &[&str]) -> Process {
        Process::spawn(self.folder.path(), arguments)
    }

    /// Starts it from a shell, after `setup`.
    pub fn spawn_after(&self, setup: &str, arguments: &[&str]) -> Process {
        let mut command = std::process::Command::new("/bin/sh");
        command
            .args([
                "-c",
                &format!("{setup}; exec \"$0\" \"$@\""),
                env!("CARGO_BIN_EXE_slabscout"),
            ])
            .args(arguments);
        Process::of(command.current_dir(&self.folder).env_clear())
    }

    /// Runs a command to its end.
    pub async fn command(&self, arguments: &[&str]) -> Finished {
        self.spawn(arguments).finish().await
    }

    /// Starts `run`, and waits until it is ready.
    pub async fn run(&self) -> Process {
        self.await_ready(self.spawn(&["run"])).await
    }

    pub async fn await_ready(&self, mut process: Process) -> Process {
        eventually("readiness", async || {
            assert!(process.is_running(), "it exited: {}", process.log());
            self.get("/readyz")
                .await
                .is_some_and(|(status, _)| status == 200)
        })
        .await;
        process
    }

    pub async fn get(&self, path: &str) -> Option<(u16, String)> {
        self.get_at(self.api_port, path).await
    }

    pub async fn get_at(&self, port: u16, path: &str) -> Option<(u16, String)> {
        let response = self
            .http
            .get(format!("http://127.0.0.1:{port}{path}"))
            .send()
            .await
            .ok()?;
        Some((response.status().as_u16(), response.text().await.ok()?))
    }

    /// The value of one series, such as `discarded_total{reason="stale"}`.
    pub async fn metric(&self, series: &str) -> Option<f64> {
        self.metric_at(self.api_port, series).await
    }

    pub async fn metric_at(&self, port: u16, series: &str) -> Option<f64> {
        let prefix = format!("slabscout_{series} ");
        let (_, metrics) = self.get_at(port, "/metrics").await?;
        metrics
            .lines()
            .find_map(|line| line.strip_prefix(&prefix)?.parse().ok())
    }

    pub async fn wait_for_metric(&self, series: &str, value: u32) {
        let what = format!("{series} to be {value}");
        eventually(&what, async || {
            self.metric(series).await == Some(value.into())
        })
        .await;
    }

    pub async fn push(&self, event: &Value) {
        assert_eq!(
            self.push_signed(&event.to_string(), SECRET_IN, 0).await,
            204
        );
    }

    /// A webhook as GrailSwap sends it, signed `age` seconds ago.
    pub fn signed(&self, body: &str, secret: &str, age: i64) -> reqwest::RequestBuilder {
        let stamp = jiff::Timestamp::now().as_second() - age;
        let signature = standardwebhooks::Webhook::new(secret)
            .unwrap()
            .sign("id", stamp, body.as_bytes())
            .unwrap();
        let url = format!("http://127.0.0.1:{}/webhooks/grailswap", self.hook_port);
        self.http
            .post(url)
            .header("webhook-id", "id")
            .header("webhook-timestamp", stamp)
            .header("webhook-signature", signature)
            .body(body.to_owned())
    }

    /// The status is 0 if nothing answered.
    pub async fn push_signed(&self, body: &str, secret: &str, age: i64) -> u16 {
        self.signed(body, secret, age)
            .send()
            .await
            .map_or(0, |reply| reply.status().as_u16())
    }

    /// Waits for these alerts, each written as `rule: card name`, and for no others.
    pub async fn expect(&self, alerts: &[impl AsRef<str>]) {
        self.receiver.expect(alerts).await;
    }
}
