//! Sound inputs to start from, as the sandbox serves them.

use std::path::PathBuf;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use sandbox::{CardSpec, Sandbox, Standard, USD, address};
use serde_json::{Value, json};
use venues::solana::addresses::{MARKETPLACE, TREASURY};

use crate::Target;

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn bytes_of(base64: &Value) -> anyhow::Result<Vec<u8>> {
    Ok(BASE64_STANDARD.decode(base64.as_str().context("no base64")?)?)
}

async fn gather() -> anyhow::Result<Vec<(Target, Vec<u8>)>> {
    let (sandbox, http) = (
        Sandbox::start(Default::default()).await?,
        net::http::loopback_client()?,
    );
    let (mut seeds, wallet) = (Vec::new(), sandbox.world().wallet);
    let api = |path| format!("{}/api/agent/v1/{path}", sandbox.url);
    sandbox.world().fund_wallet(1_000 * USD);
    for standard in [Standard::Core, Standard::Pnft, Standard::PlainNft] {
        let mint = {
            let mut world = sandbox.world();
            let [sold, bid_on, open] = [(); 3].map(|()| {
                world.mint(CardSpec::insured("1999 #4 Charizard PSA 10", 100).of(standard))
            });
            [sold, open]
                .into_iter()
                .for_each(|mint| world.list(mint, 70 * USD));
            world.buy(sold, address("buyer"));
            world.fund(address("bidder"), 500 * USD);
            [bid_on, open].into_iter().for_each(|mint| {
                world.bid(
                    mint,
                    address("bidder"),
                    50 * USD,
                    (standard == Standard::Pnft).then_some(600),
                )
            });
            world.accept_bid(bid_on, address("bidder"));
            world.expire_blockhashes();
            open
        };
        http.get(api("me"))
            .bearer_auth(sandbox::API_KEY)
            .send()
            .await?;
        let request = http
            .post(api("market/buy"))
            .bearer_auth(sandbox::API_KEY)
            .header("idempotency-key", mint.to_string());
        let order = json!({"mint": mint.to_string(), "max_price_micro_usdc": "70000000"});
        let built: Value = request.json(&order).send().await?.json().await?;
        let transaction = bytes_of(&built["transactions"][0]["unsigned_transaction"])?;
        seeds.push((
            Target::TransactionToSign,
            [wallet.as_ref(), mint.as_ref(), &transaction].concat(),
        ));
    }
    let call = async |method: &str, params: Value| {
        let reply = http
            .post(sandbox.node_url())
            .json(&json!({"id": 1, "method": method, "params": params}))
            .send();
        anyhow::Ok(reply.await?.json::<Value>().await?["result"].take())
    };
    let config = json!({"encoding": "base64", "commitment": "confirmed", "withContext": true});
    for found in items(&call("getProgramAccounts", json!([MARKETPLACE, config])).await?["value"]) {
        seeds.push((Target::Account, bytes_of(&found["account"]["data"][0])?));
    }
    for found in items(
        &call(
            "getSignaturesForAddress",
            json!([TREASURY, {"commitment": "confirmed", "limit": 9}]),
        )
        .await?,
    ) {
        let config = json!({"encoding": "json", "commitment": "confirmed", "maxSupportedTransactionVersion": 1});
        seeds.push((
            Target::ConfirmedTransaction,
            call("getTransaction", json!([found["signature"], config]))
                .await?
                .to_string()
                .into(),
        ));
    }
    let events: Value = http
        .get(api(
            "events?since=v2.0&types=market.listing.created,market.listing.removed",
        ))
        .bearer_auth(sandbox::API_KEY)
        .send()
        .await?
        .json()
        .await?;
    seeds.extend(items(&events["events"]).map(|event| (Target::Event, event.to_string().into())));
    let page: Value = http
        .get(format!("{}/marketplace?step=10", sandbox.url))
        .send()
        .await?
        .json()
        .await?;
    seeds.extend(items(&page["filterNFtCard"]).map(|row| (Target::Row, row.to_string().into())));
    seeds.extend(["1250.50", "1.5e3", "80%"].map(|text| (Target::Money, text.into())));
    seeds.extend(
        [
            "GEM-MT 10",
            "9.5-GEM MINT",
            "1999 #4 Charizard 1st Edition JP",
        ]
        .map(|text| (Target::Grade, text.into())),
    );
    Ok(seeds)
}

/// Into the corpus, which is the first argument.
pub fn write() -> anyhow::Result<()> {
    let Some(corpus) = std::env::args()
        .nth(1)
        .map(PathBuf::from)
        .filter(|path| path.is_dir())
    else {
        return Ok(());
    };
    let seeds = tokio::runtime::Runtime::new()?.block_on(gather())?;
    let missing = (0..crate::DECODERS.len())
        .find(|number| seeds.iter().all(|(target, _)| *target as usize != *number));
    anyhow::ensure!(missing.is_none(), "decoder {missing:?} has no seed");
    for (number, (target, bytes)) in seeds.into_iter().enumerate() {
        std::fs::write(
            corpus.join(format!("seed-{number}")),
            [&[target as u8], &bytes[..]].concat(),
        )?;
    }
    Ok(())
}
