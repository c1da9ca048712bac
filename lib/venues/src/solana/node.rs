//! JSON-RPC calls, to the node that last answered and on to the next when that one fails.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use market::{Address, time::Timestamp};
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use solana_account_decoder_client_types::UiAccount;
use solana_rpc_client_types::response::{Response, RpcKeyedAccount};

use super::{
    Settings,
    accounts::{Account, Kind},
    addresses::MARKETPLACE,
    instructions::Transaction,
    limits::{Method, Urgency},
    outages::Outages,
    provider::Provider,
};
use crate::{Result, VenueError};

#[derive(Clone)]
pub struct Node {
    providers: Arc<[Provider]>,
    /// The provider that last answered.
    current: Arc<AtomicUsize>,
    outages: Arc<Mutex<Outages>>,
}

/// What was true at the end of one slot.
pub struct Read<T> {
    pub slot: u64,
    pub value: T,
}

/// One transaction in an address's history.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Signature {
    pub signature: String,
    pub slot: u64,
    block_time: Option<i64>,
    err: Option<serde::de::IgnoredAny>,
}

impl Signature {
    pub fn has_succeeded(&self) -> bool {
        self.err.is_none()
    }

    pub fn time(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.block_time?).ok()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Epoch {
    absolute_slot: u64,
    block_height: u64,
}

impl Node {
    pub fn new(http: reqwest::Client, settings: &Settings) -> Self {
        let has_fallbacks = !settings.fallbacks.is_empty();
        let providers = settings
            .nodes()
            .into_iter()
            .map(|node| {
                Provider::new(
                    http.clone(),
                    node.rpc_url,
                    settings.calls_per_10s,
                    has_fallbacks,
                )
            })
            .collect();
        Self {
            providers,
            current: Arc::default(),
            outages: Arc::default(),
        }
    }

    /// Why calls are failing on every node, if they are.
    pub fn outage(&self) -> Option<String> {
        self.outages.lock().current()
    }

    /// How many accounts one call can read, as far as is known.
    pub fn keys_per_call(&self) -> usize {
        self.providers[self.current.load(Ordering::Relaxed)].keys_per_call()
    }

    /// `items` in batches of one call's worth. They can shrink on the way, as the node's limit is
    /// learnt.
    pub fn batches<'a, T>(&'a self, mut items: &'a [T]) -> impl Iterator<Item = &'a [T]> {
        std::iter::from_fn(move || {
            let count = items.len().min(self.keys_per_call());
            items.split_off(..count).filter(|batch| !batch.is_empty())
        })
    }

    /// Has the next call start at another node, after an answer that proved wrong.
    pub fn turn_to_next(&self) {
        let next = (self.current.load(Ordering::Relaxed) + 1) % self.providers.len();
        self.current.store(next, Ordering::Relaxed);
    }

    /// Checks that one of [`Settings::nodes`] is on mainnet, and returns its slot.
    pub async fn check_provider(&self, number: usize) -> Result<u64> {
        let provider = &self.providers[number];
        provider.check_cluster().await?;
        Ok(block_height(provider, 0).await?.slot)
    }

    /// The marketplace's accounts of one kind, from `min_slot` or later. With a `mint`, only that
    /// card's.
    pub async fn program_accounts(
        &self,
        kind: Kind,
        mint: Option<Address>,
        min_slot: u64,
    ) -> Result<Read<Vec<(Address, Account)>>> {
        // Some providers serve a large program only through a filter.
        let tag = bs58::encode(kind.tag()).into_string();
        let mut filters = vec![json!({"memcmp": {"offset": 0, "bytes": tag}})];
        if let Some(mint) = mint
            && let Some(offset) = kind.mint_offset()
        {
            filters.push(json!({"memcmp": {"offset": offset, "bytes": mint}}));
        }
        let mut config = config(min_slot);
        config["withContext"] = true.into();
        config["filters"] = filters.into();
        let params = json!([MARKETPLACE, config]);
        self.call_at(
            Method::ProgramAccounts,
            params,
            Urgency::Now,
            min_slot,
            read_keyed,
        )
        .await
    }

    /// Every token account in which `owner` can hold `mint`.
    pub async fn token_accounts(
        &self,
        owner: Address,
        mint: Address,
        min_slot: u64,
        urgency: Urgency,
    ) -> Result<Read<Vec<(Address, Account)>>> {
        let params = json!([owner, {"mint": mint}, config(min_slot)]);
        self.call_at(Method::TokenAccounts, params, urgency, min_slot, read_keyed)
            .await
    }

    /// The accounts, from `min_slot` or later. Up to [`Self::keys_per_call`] of them are from one
    /// slot. More take several calls, and the slot is then that of the first.
    pub async fn accounts(
        &self,
        addresses: &[Address],
        min_slot: u64,
        urgency: Urgency,
    ) -> Result<Read<Vec<Option<Account>>>> {
        self.on_any_provider(Method::Accounts, |provider| {
            accounts(provider, addresses, min_slot, urgency)
        })
        .await
    }

    /// Nothing, if no node has it yet.
    pub async fn transaction<'a>(
        &'a self,
        signature: &str,
        urgency: Urgency,
    ) -> Result<Option<Transaction>> {
        let config = json!({
            "encoding": "json",
            "commitment": "confirmed",
            "maxSupportedTransactionVersion": 1,
        });
        let params = json!([signature, config]);
        let ask = |provider: &'a Provider| provider.call(Method::Transaction, &params, urgency);
        if let Some(transaction) = self.on_any_provider(Method::Transaction, ask).await? {
            return Ok(Some(transaction));
        }
        // Some nodes keep no transactions at all.
        let asked = self.current.load(Ordering::Relaxed);
        for (number, provider) in self.providers.iter().enumerate() {
            if number != asked
                && let Ok(Some(transaction)) = ask(provider).await
            {
                return Ok(Some(transaction));
            }
        }
        Ok(None)
    }

    /// Up to `limit` transactions that name `address`, newest first: the latest, or those before
    /// `before`.
    pub async fn signatures(
        &self,
        address: Address,
        before: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Signature>> {
        let mut config = json!({"commitment": "confirmed", "limit": limit});
        if let Some(before) = before {
            config["before"] = before.into();
        }
        let params = &json!([address, config]);
        self.on_any_provider(Method::Signatures, |provider| async move {
            provider
                .call(Method::Signatures, params, Urgency::Now)
                .await?
                .ok_or_else(|| unreadable(provider))
        })
        .await
    }

    /// How many blocks the chain has, at `min_slot` or later. It trails the slot, since some slots
    /// have no block.
    pub async fn block_height(&self, min_slot: u64) -> Result<Read<u64>> {
        self.on_any_provider(Method::Epoch, |provider| block_height(provider, min_slot))
            .await
    }

    /// A call whose reply names its slot. `read` gives nothing if the reply is not what was asked
    /// for.
    pub(super) async fn call_at<T: DeserializeOwned + Send + 'static, R>(
        &self,
        method: Method,
        params: Value,
        urgency: Urgency,
        min_slot: u64,
        read: impl Fn(T) -> Option<R>,
    ) -> Result<Read<R>> {
        self.on_any_provider(method, |provider| {
            call_at(provider, method, &params, urgency, min_slot, &read)
        })
        .await
    }

    /// If every provider fails, the error is that of the first, which is the one that has been
    /// working.
    async fn on_any_provider<'a, R, Call: Future<Output = Result<R>>>(
        &'a self,
        method: Method,
        call: impl Fn(&'a Provider) -> Call,
    ) -> Result<R> {
        let first = self.current.load(Ordering::Relaxed);
        let mut outcome = call(&self.providers[first]).await;
        for step in 1..self.providers.len() {
            if outcome.is_ok() {
                break;
            }
            let number = (first + step) % self.providers.len();
            if let Ok(value) = call(&self.providers[number]).await {
                self.current.store(number, Ordering::Relaxed);
                outcome = Ok(value);
            }
        }
        match &outcome {
            Ok(_) => self.outages.lock().succeeded(method),
            Err(error) => self.outages.lock().failed(method, error),
        }
        outcome
    }
}

async fn call_at<T: DeserializeOwned + Send + 'static, R>(
    provider: &Provider,
    method: Method,
    params: &Value,
    urgency: Urgency,
    min_slot: u64,
    read: impl Fn(T) -> Option<R>,
) -> Result<Read<R>> {
    let reply: Option<Response<T>> = provider.call(method, params, urgency).await?;
    let reply = reply.ok_or_else(|| unreadable(provider))?;
    let slot = reached(provider, reply.context.slot, min_slot)?;
    let value = read(reply.value).ok_or_else(|| unreadable(provider))?;
    Ok(Read { slot, value })
}

async fn accounts(
    provider: &Provider,
    addresses: &[Address],
    min_slot: u64,
    urgency: Urgency,
) -> Result<Read<Vec<Option<Account>>>> {
    let mut found = Vec::new();
    let mut first_slot = None;
    while found.len() < addresses.len() {
        let unread = &addresses[found.len()..];
        let keys = &unread[..unread.len().min(provider.keys_per_call())];
        let min_slot = first_slot.unwrap_or(min_slot);
        let params = json!([keys, config(min_slot)]);
        let read = |accounts| read_accounts(accounts, keys.len());
        match call_at(provider, Method::Accounts, &params, urgency, min_slot, read).await {
            Ok(read) => {
                first_slot.get_or_insert(read.slot);
                found.extend(read.value);
            }
            Err(VenueError::TooManyKeys { said, .. }) if keys.len() > 1 => {
                provider.take_fewer_keys(keys.len(), &said);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(Read {
        slot: first_slot.unwrap_or(min_slot),
        value: found,
    })
}

async fn block_height(provider: &Provider, min_slot: u64) -> Result<Read<u64>> {
    let params = json!([{"commitment": "confirmed", "minContextSlot": min_slot}]);
    let epoch: Option<Epoch> = provider.call(Method::Epoch, &params, Urgency::Now).await?;
    let epoch = epoch.ok_or_else(|| unreadable(provider))?;
    Ok(Read {
        slot: reached(provider, epoch.absolute_slot, min_slot)?,
        value: epoch.block_height,
    })
}

/// Not every node honours `minContextSlot`, so it is checked here too.
fn reached(provider: &Provider, slot: u64, needed: u64) -> Result<u64> {
    if slot < needed {
        return Err(VenueError::Lagging {
            place: provider.place(),
            slot,
            needed,
        });
    }
    Ok(slot)
}

/// The default commitment is about 13 seconds late.
fn config(min_slot: u64) -> Value {
    json!({"encoding": "base64", "commitment": "confirmed", "minContextSlot": min_slot})
}

fn read_keyed(found: Vec<RpcKeyedAccount>) -> Option<Vec<(Address, Account)>> {
    let mut accounts = Vec::with_capacity(found.len());
    for keyed in found {
        let address = keyed.pubkey.parse().ok()?;
        let account = Account::from_reply(&keyed.account)?;
        accounts.push((address, account));
    }
    Some(accounts)
}

/// Nothing, unless the reply has `count` entries, and each is readable or empty.
pub(super) fn read_accounts(
    found: Vec<Option<UiAccount>>,
    count: usize,
) -> Option<Vec<Option<Account>>> {
    if found.len() != count {
        return None;
    }
    let mut accounts = Vec::with_capacity(count);
    for entry in found {
        let account = match entry {
            Some(account) => Some(Account::from_reply(&account)?),
            None => None,
        };
        accounts.push(account);
    }
    Some(accounts)
}

fn unreadable(provider: &Provider) -> VenueError {
    let cause = "its result is missing, or is not what was asked for";
    VenueError::unreadable(provider.place(), cause)
}
