//! Sound inputs to start from, as the sandbox serves them.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Client;
use sandbox::{API_KEY, CardSpec, Options, Pubkey, Sandbox, Standard, USD, address};
use serde_json::{Value, json};
use venues::solana::addresses::{MARKETPLACE, TREASURY};

use crate::Target;

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn bytes_of(base64: &Value) -> anyhow::Result<Vec<u8>> {
    Ok(BASE64_STANDARD.decode(base64.as_str().context("no base64")?)?)
}

struct Seed {
    target: Target,
    bytes: Vec<u8>,
}

/// Asks a sandbox of its own for each kind of input.
struct Collector {
    sandbox: Sandbox,
    http: Client,
    seeds: Vec<Seed>,
}

impl Collector {
    fn add(&mut self, target: Target, bytes: impl Into<Vec<u8>>) {
        let bytes = bytes.into();
        self.seeds.push(Seed { target, bytes });
    }

    fn grailswap_url(&self, path: &str) -> String {
        format!("{}/api/agent/v1/{path}", self.sandbox.url)
    }

    async fn get_from_grailswap(&self, path: &str) -> anyhow::Result<Value> {
        let request = self.http.get(self.grailswap_url(path)).bearer_auth(API_KEY);
        Ok(request.send().await?.json().await?)
    }

    async fn call_node(&self, method: &str, params: Value) -> anyhow::Result<Value> {
        let call = json!({"id": 1, "method": method, "params": params});
        let request = self.http.post(self.sandbox.node_url()).json(&call);
        let mut reply: Value = request.send().await?.json().await?;
        Ok(reply["result"].take())
    }

    /// Sells one card at its ask and one to a bid. Returns a third, which keeps an ask and a bid.
    fn trade_cards(&self, standard: Standard) -> Pubkey {
        let mut world = self.sandbox.world();
        let spec = CardSpec::insured("1999 #4 Charizard PSA 10", 100).of(standard);
        let sold_at_ask = world.mint(spec.clone());
        let sold_to_bid = world.mint(spec.clone());
        let open = world.mint(spec);

        world.list(sold_at_ask, 70 * USD);
        world.list(open, 70 * USD);
        world.buy(sold_at_ask, address("buyer"));

        let bidder = address("bidder");
        // Some of the bids expire, so that the seeds have both forms.
        let lasts_seconds = match standard {
            Standard::Pnft => Some(600),
            _ => None,
        };
        world.fund(bidder, 500 * USD);
        world.bid(sold_to_bid, bidder, 50 * USD, lasts_seconds);
        world.bid(open, bidder, 50 * USD, lasts_seconds);
        world.accept_bid(sold_to_bid, bidder);
        world.expire_blockhashes();
        open
    }

    async fn add_purchase(&mut self, mint: Pubkey) -> anyhow::Result<()> {
        self.get_from_grailswap("me").await?;
        let order = json!({"mint": mint.to_string(), "max_price_micro_usdc": "70000000"});
        let request = self
            .http
            .post(self.grailswap_url("market/buy"))
            .bearer_auth(API_KEY)
            .header("idempotency-key", mint.to_string())
            .json(&order);
        let built: Value = request.send().await?.json().await?;

        let wallet = self.sandbox.world().wallet;
        let mut bytes = Vec::new();
        bytes.extend(wallet.to_bytes());
        bytes.extend(mint.to_bytes());
        bytes.extend(bytes_of(&built["transactions"][0]["unsigned_transaction"])?);
        self.add(Target::TransactionToSign, bytes);
        Ok(())
    }

    async fn add_accounts(&mut self) -> anyhow::Result<()> {
        let config = json!({"encoding": "base64", "commitment": "confirmed", "withContext": true});
        let params = json!([MARKETPLACE, config]);
        let accounts = self.call_node("getProgramAccounts", params).await?;
        for found in items(&accounts["value"]) {
            self.add(Target::Account, bytes_of(&found["account"]["data"][0])?);
        }
        Ok(())
    }

    async fn add_sales(&mut self) -> anyhow::Result<()> {
        let params = json!([TREASURY, {"commitment": "confirmed", "limit": 9}]);
        let signatures = self.call_node("getSignaturesForAddress", params).await?;
        let config = json!({
            "encoding": "json",
            "commitment": "confirmed",
            "maxSupportedTransactionVersion": 1,
        });
        for found in items(&signatures) {
            let params = json!([found["signature"], config]);
            let transaction = self.call_node("getTransaction", params).await?;
            self.add(Target::ConfirmedTransaction, transaction.to_string());
        }
        Ok(())
    }

    async fn add_events(&mut self) -> anyhow::Result<()> {
        let path = "events?since=v2.0&types=market.listing.created,market.listing.removed";
        let page = self.get_from_grailswap(path).await?;
        for event in items(&page["events"]) {
            self.add(Target::Event, event.to_string());
        }
        Ok(())
    }

    async fn add_rows(&mut self) -> anyhow::Result<()> {
        let url = format!("{}/marketplace?step=10", self.sandbox.url);
        let page: Value = self.http.get(url).send().await?.json().await?;
        for row in items(&page["filterNFtCard"]) {
            self.add(Target::Row, row.to_string());
        }
        Ok(())
    }
}

async fn gather() -> anyhow::Result<Vec<Seed>> {
    let mut collector = Collector {
        sandbox: Sandbox::start(Options::default()).await?,
        http: net::http::loopback_client()?,
        seeds: Vec::new(),
    };
    collector.sandbox.world().fund_wallet(1_000 * USD);
    for standard in [Standard::Core, Standard::Pnft, Standard::PlainNft] {
        let mint = collector.trade_cards(standard);
        collector.add_purchase(mint).await?;
    }
    collector.add_accounts().await?;
    collector.add_sales().await?;
    collector.add_events().await?;
    collector.add_rows().await?;
    for text in ["1250.50", "1.5e3", "80%"] {
        collector.add(Target::Money, text);
    }
    for text in [
        "GEM-MT 10",
        "9.5-GEM MINT",
        "1999 #4 Charizard 1st Edition JP",
    ] {
        collector.add(Target::Grade, text);
    }
    Ok(collector.seeds)
}

/// Writes the seeds into the corpus, which is the first argument.
pub fn write() -> anyhow::Result<()> {
    let Some(corpus) = std::env::args().nth(1).map(PathBuf::from) else {
        return Ok(());
    };
    // A file in its place is one input to run again.
    if !corpus.is_dir() {
        return Ok(());
    }

    let seeds = tokio::runtime::Runtime::new()?.block_on(gather())?;
    for target in Target::ALL {
        let has_seed = seeds.iter().any(|seed| seed.target == target);
        ensure!(has_seed, "the {target:?} decoder has no seed");
    }
    for (number, seed) in seeds.into_iter().enumerate() {
        let mut input = vec![seed.target as u8];
        input.extend(seed.bytes);
        std::fs::write(corpus.join(format!("seed-{number}")), input)?;
    }
    Ok(())
}
