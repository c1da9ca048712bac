//! JSON-RPC calls, inside each node's limits and on to the next node when one fails.
//!
//! The library's own client would retry a 429 unseen, read a reply of any size and put the URL in its errors. So its
//! types are used, over our transport.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use market::{Address, text};
use reqwest::StatusCode;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use solana_account_decoder_client_types::UiAccount;
use solana_rpc_client_types::response::{Response, RpcConfirmedTransactionStatusWithSignature, RpcKeyedAccount};

use super::{Settings, accounts::Account, addresses::MARKETPLACE, instructions::Transaction};
use crate::{Endpoint, Result, VenueError, budget::Budget, http};

/// The most that `getMultipleAccounts` takes.
pub const MAX_ACCOUNTS: usize = 100;
const WINDOW: Duration = Duration::from_secs(10);
/// Twenty times the real program.
const MAX_SNAPSHOT_BYTES: usize = 640 << 20;
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(120);
const SNAPSHOT: &str = "getProgramAccounts";
const NO_SNAPSHOTS: &str = "this provider does not serve getProgramAccounts for the marketplace, and the book is \
                            loaded with it. Put one that does in `rpc_url` or `fallbacks` under [solana]";

#[derive(Clone)]
pub struct Node {
    http: reqwest::Client,
    providers: Arc<[Provider]>,
    /// The provider that last answered.
    current: Arc<AtomicUsize>,
    calls_per_window: usize,
}

/// The limit is per method, and 2.5 times that in all. Two methods are busy, so the others share the half that is left.
struct Provider {
    url: Endpoint,
    accounts: Budget,
    transactions: Budget,
    others: Budget,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    /// An alert or a trade waits for it.
    Now,
    /// It leaves a third of the budget to those.
    Background,
}

/// What was true at the end of one slot.
pub struct Read<T> {
    pub slot: u64,
    pub value: T,
}

/// Only accounts that hold this address at this offset.
pub type AccountFilter = (usize, Address);

#[derive(Deserialize)]
struct Answer<T> {
    result: Option<T>,
    error: Option<Failure>,
}

#[derive(Deserialize)]
struct Failure {
    #[serde(default)]
    code: i64,
    #[serde(default)]
    message: String,
}

impl Node {
    pub fn new(http: reqwest::Client, settings: &Settings) -> Self {
        let limit = settings.calls_per_10s;
        let provider = |node: super::NodeUrls| Provider {
            url: node.rpc_url,
            accounts: Budget::local("solana_accounts", limit, WINDOW),
            transactions: Budget::local("solana_transactions", limit, WINDOW),
            others: Budget::local("solana_other", limit / 2, WINDOW),
        };
        let providers = settings.nodes().into_iter().map(provider).collect();
        Self { http, providers, current: Arc::default(), calls_per_window: limit }
    }

    /// The pause that spreads background calls over the window, so that they never wait for it to empty.
    pub fn background_pace(&self) -> Duration {
        WINDOW * 3 / (2 * self.calls_per_window as u32)
    }

    /// The marketplace's accounts, from `min_slot` or later.
    pub async fn program_accounts(
        &self,
        filter: Option<AccountFilter>,
        min_slot: u64,
    ) -> Result<Read<Vec<(Address, Account)>>> {
        let mut config = config(min_slot);
        config["withContext"] = true.into();
        if let Some((offset, address)) = filter {
            config["filters"] = json!([{"memcmp": {"offset": offset, "bytes": address}}]);
        }
        let keyed = |found: RpcKeyedAccount| Some((found.pubkey.parse().ok()?, Account::from_reply(&found.account)?));
        let read = move |found: Vec<RpcKeyedAccount>| found.into_iter().map(keyed).collect::<Option<Vec<_>>>();
        self.call_at(SNAPSHOT, json!([MARKETPLACE, config]), Urgency::Now, min_slot, read).await
    }

    /// At most [`MAX_ACCOUNTS`], all from one slot that is `min_slot` or later.
    pub async fn accounts(
        &self,
        addresses: &[Address],
        min_slot: u64,
        urgency: Urgency,
    ) -> Result<Read<Vec<Option<Account>>>> {
        let count = addresses.len();
        let read = move |found: Vec<Option<UiAccount>>| read_accounts(found, count);
        self.call_at("getMultipleAccounts", json!([addresses, config(min_slot)]), urgency, min_slot, read).await
    }

    /// Nothing, if the node does not have it yet.
    pub async fn transaction(&self, signature: &str) -> Result<Option<Transaction>> {
        let config = json!({"encoding": "json", "commitment": "confirmed", "maxSupportedTransactionVersion": 1});
        self.call("getTransaction", json!([signature, config]), Urgency::Now, |_, found| Ok(found)).await
    }

    /// The latest transactions that succeeded and name `address`, newest first, each with its slot.
    pub async fn signatures(&self, address: Address, limit: usize) -> Result<Vec<(String, u64)>> {
        let params = json!([address, {"commitment": "confirmed", "limit": limit}]);
        let read = |place: String, found: Option<Vec<RpcConfirmedTransactionStatusWithSignature>>| {
            let succeeded = found.ok_or_else(|| unreadable(place))?.into_iter().filter(|status| status.err.is_none());
            Ok(succeeded.map(|status| (status.signature, status.slot)).collect())
        };
        self.call("getSignaturesForAddress", params, Urgency::Now, read).await
    }

    /// A call whose reply names its slot. Not every node honours `minContextSlot`, so it is checked here too.
    pub(super) async fn call_at<T: DeserializeOwned, R: Send + 'static>(
        &self,
        method: &'static str,
        params: Value,
        urgency: Urgency,
        needed: u64,
        read: impl Fn(T) -> Option<R> + Copy + Send + 'static,
    ) -> Result<Read<R>> {
        let read = move |place, reply: Option<Response<T>>| match reply.map(|reply| (reply.context.slot, reply.value)) {
            Some((slot, _)) if slot < needed => Err(VenueError::Lagging { place, slot, needed }),
            reply => reply
                .and_then(|(slot, value)| Some(Read { slot, value: read(value)? }))
                .ok_or_else(|| unreadable(place)),
        };
        self.call(method, params, urgency, read).await
    }

    pub(super) async fn call<T: DeserializeOwned, R: Send + 'static>(
        &self,
        method: &'static str,
        params: Value,
        urgency: Urgency,
        read: impl Fn(String, Option<T>) -> Result<R> + Copy + Send + 'static,
    ) -> Result<R> {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let (mut index, mut untried) = (self.current.load(Ordering::Relaxed), self.providers.len());
        loop {
            let outcome = self.call_one(&self.providers[index], method, &body, urgency, read).await;
            untried -= 1;
            if outcome.is_ok() {
                self.current.store(index, Ordering::Relaxed);
            }
            if outcome.is_ok() || untried == 0 {
                return outcome;
            }
            index = (index + 1) % self.providers.len();
        }
    }

    async fn call_one<T: DeserializeOwned, R: Send + 'static>(
        &self,
        provider: &Provider,
        call: &'static str,
        body: &Value,
        urgency: Urgency,
        read: impl Fn(String, Option<T>) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        let budget = match call {
            "getMultipleAccounts" => &provider.accounts,
            "getTransaction" => &provider.transactions,
            _ => &provider.others,
        };
        budget.take(if urgency == Urgency::Now { 0 } else { self.calls_per_window / 3 }).await?;
        let (url, is_snapshot) = (provider.url.clone(), call == SNAPSHOT);
        let request = self.http.post(url.expose().clone()).json(body);
        let (request, limit) = match is_snapshot {
            true => (request.timeout(SNAPSHOT_TIMEOUT), MAX_SNAPSHOT_BYTES),
            false => (request, http::MAX_REPLY_BYTES),
        };
        let reply = http::call("solana", request, format!("the Solana node ({url})"), limit).await?;
        if !reply.status.is_success() {
            let detail = match reply.status {
                StatusCode::GONE | StatusCode::FORBIDDEN if is_snapshot => NO_SNAPSHOTS,
                StatusCode::TOO_MANY_REQUESTS => "if this lasts, lower `calls_per_10s` under [solana]",
                _ => "check `rpc_url` under [solana]",
            };
            let refusal = reply.refused(None, detail, None);
            // With another node to turn to, waiting here would hold up the next round of them.
            if let Some(wait) = refusal.retry_after() {
                budget.block(if self.providers.len() > 1 { wait.min(WINDOW) } else { wait }).await?;
            }
            return Err(refusal);
        }
        // A parser's error may quote the reply, which may quote our URL.
        let parse = move || match serde_json::from_slice::<Answer<T>>(&reply.body)
            .map_err(|cause| reply.unreadable(&url.redact(&cause.to_string())))?
        {
            Answer { error: Some(Failure { code, message }), .. } => {
                let mut detail = text::excerpt(&url.redact(&message), 200);
                if is_snapshot && [410, -32_010, -32_601].contains(&code) {
                    detail = format!("{detail}: {NO_SNAPSHOTS}");
                }
                Err(VenueError::Rejected { place: reply.place, call, code, detail })
            }
            Answer { result, .. } => read(reply.place, result),
        };
        if !is_snapshot {
            return parse();
        }
        // Tens of megabytes, which must not hold up the live events that share this task.
        tokio::task::spawn_blocking(parse).await.unwrap_or_else(|error| Err(unreadable(error.to_string())))
    }
}

/// The default commitment is about 13 seconds late.
fn config(min_slot: u64) -> Value {
    json!({"encoding": "base64", "commitment": "confirmed", "minContextSlot": min_slot})
}

pub(super) fn read_accounts(found: Vec<Option<UiAccount>>, count: usize) -> Option<Vec<Option<Account>>> {
    let read =
        |account: Option<UiAccount>| account.map_or(Some(None), |account| Account::from_reply(&account).map(Some));
    (found.len() == count).then(|| found.into_iter().map(read).collect())?
}

pub(super) fn unreadable(place: String) -> VenueError {
    VenueError::Unreadable { place, cause: "its result is missing, or is not what was asked for".into() }
}
