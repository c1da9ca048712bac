//! A site that trades for real against the sandbox, with the signer as a process of its own.

use std::os::unix::fs::PermissionsExt;

use market::{Trade, TradeState};
use sandbox::{CardSpec, Options, Pubkey, Standard, USD};
use store::{Database, Store};

use super::{Process, Site, eventually};

pub const BUY: &str = "[[rule]]\nid = 'buy'\naction = 'buy'\nmax_price_to_insured_pct = 80\n";
pub const FUNDS: u64 = 100_000 * USD;
pub const MANDATE: &str = "\
actions = ['buy', 'accept_bid', 'unlist']
max_trade_usdc = 200
max_daily_usdc = 100000
max_daily_trades = 1000
min_sale_usdc = 10
confirm_above_usdc = 150
expires_at = 2100-01-01
";

/// Whether the trade has been over for a while, with nothing to follow it.
fn is_long_over(trade: &Trade) -> bool {
    let a_while_ago = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(10);
    !trade.state.is_open() && trade.then.is_none() && trade.updated_at < a_while_ago
}

impl Site {
    pub async fn trading(rules: &str, mode: &str) -> Self {
        Self::trading_on(rules, mode, Some(2_000)).await
    }

    /// Without `calls_per_10s`, the node has the public one's limits, and nothing is told of them.
    pub async fn trading_on(rules: &str, mode: &str, calls_per_10s: Option<usize>) -> Self {
        let options = Options {
            grailswap_reads: 10_000,
            node_calls_per_10s: calls_per_10s,
            ..Options::default()
        };
        let mut site = Self::with_options(rules, options).await;
        if let Some(calls) = calls_per_10s {
            site.configure(&format!("solana.calls_per_10s = {calls}"));
        }
        site.world().set_caps(200 * USD, FUNDS);
        let keypair = site.world().fund_wallet(FUNDS);
        let wallet = site.world().wallet;
        site.write("wallet.json", keypair);
        std::fs::set_permissions(
            site.path("wallet.json"),
            std::fs::Permissions::from_mode(0o600),
        )
        .unwrap();
        site.write("mandate.toml", MANDATE);
        site.follow_chain();
        site.configure(&format!(
            "wallets = ['{wallet}']
             grailswap = {{ api_key = '{}', poll_interval = '1h', reads_per_minute = 2000, \
             writes_per_minute = 2000, route_calls_per_minute = 2000 }}
             trading = {{ mode = '{mode}', signer_socket = 'signer.sock' }}",
            sandbox::API_KEY
        ));
        site
    }

    pub fn spawn_signer(&self) -> Process {
        self.spawn_signer_on(&self.sandbox.node_url())
    }

    pub fn spawn_signer_on(&self, node_url: &str) -> Process {
        let files = "--key wallet.json --mandate mandate.toml --audit-log audit.log --socket \
                     signer.sock --admin-socket admin.sock";
        let mut line = format!("signer serve {files} --rpc-url {node_url}");
        if let Some(calls) = self.config["solana"].get("calls_per_10s") {
            line += &format!(" --calls-per-10s {calls}");
        }
        self.spawn(&line.split(' ').collect::<Vec<_>>())
    }

    /// Starts the signer and the pipeline.
    pub async fn run_trading(&self) -> [Process; 2] {
        let signer = self.spawn_signer();
        eventually("the signer", async || {
            signer::Client(self.path("signer.sock"))
                .status()
                .await
                .is_ok()
        })
        .await;
        [signer, self.run().await]
    }

    /// An unlisted card that is insured at $100.
    pub fn card(&self, name: &str, standard: Standard) -> Pubkey {
        self.world().mint(CardSpec::insured(name, 100).of(standard))
    }

    pub async fn store(&self) -> Store {
        Store::open(&Database::Sqlite(self.path("slabscout.db")))
            .await
            .unwrap()
    }

    /// Waits until the card's latest trade is in `state`.
    pub async fn trade(&self, mint: Pubkey, state: TradeState) -> Trade {
        let store = self.store().await;
        let mut latest = None;
        eventually(&format!("a trade that is {state:?}"), async || {
            let trades = store.trades(i64::MAX, 100).await.unwrap();
            let is_ours = |trade: &Trade| trade.intent.mint.0 == mint.to_bytes();
            let Some(trade) = trades.into_iter().find(is_ours) else {
                return false;
            };
            if trade.state != state {
                assert!(!is_long_over(&trade), "wanted {state:?}: {trade:?}");
                return false;
            }
            let is_followed = state == TradeState::Confirmed && trade.then.is_some();
            latest = Some(trade);
            !is_followed
        })
        .await;
        latest.unwrap()
    }

    /// The reason of the card's latest trade, once it is in `state`.
    pub async fn reason(&self, mint: Pubkey, state: TradeState) -> String {
        self.trade(mint, state).await.detail.unwrap()
    }

    pub fn owns(&self, mint: Pubkey) -> bool {
        let world = self.world();
        world.owns(world.wallet, mint)
    }

    pub fn usdc(&self) -> u64 {
        let world = self.world();
        world.usdc_of(world.wallet)
    }
}
