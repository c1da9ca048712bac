//! One node: its limits, its cluster, and what its refusals mean.
//!
//! The library's own client would retry a 429 unseen, read a reply of any size and put the URL in
//! its errors. So its types are used, over our transport.

use std::{
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
    time::Duration,
};

use market::text;
use net::{Endpoint, http, http::Reply};
use reqwest::StatusCode;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use solana_account_decoder_client_types::UiAccount;
use solana_rpc_client_types::response::Response;

use super::{
    accounts::Account,
    addresses::{MARKET, USDC},
    limits::{self, Limits, Method, Quota, Urgency},
};
use crate::{Result, VenueError};

const MAINNET_GENESIS: &str = "5eykt4UsFv8P8NJdTREpY1vzqKqZKvdpKuc147dw2N9d";
/// The most that `getMultipleAccounts` takes on any node.
const MOST_KEYS: usize = 100;
/// Twenty times the real program.
const MAX_SNAPSHOT_BYTES: usize = 640 << 20;
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(120);
/// After a refusal for too many calls that names no wait.
const USUAL_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Provider {
    http: reqwest::Client,
    url: Endpoint,
    limits: Limits,
    /// With another node to turn to, a long wait here would hold up the next round of them.
    has_fallbacks: bool,
    is_on_mainnet: AtomicBool,
    keys_per_call: AtomicUsize,
}

#[derive(Deserialize)]
struct Answer<T> {
    result: Option<T>,
    error: Option<Failure>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Failure {
    code: i64,
    message: String,
}

impl Provider {
    pub fn new(
        http: reqwest::Client,
        url: Endpoint,
        calls_per_10s: Option<usize>,
        has_fallbacks: bool,
    ) -> Self {
        Self {
            http,
            url,
            limits: Limits::new(calls_per_10s),
            has_fallbacks,
            is_on_mainnet: AtomicBool::new(false),
            keys_per_call: AtomicUsize::new(MOST_KEYS),
        }
    }

    /// How errors name it.
    pub fn place(&self) -> String {
        format!("the Solana node ({})", self.url)
    }

    pub fn keys_per_call(&self) -> usize {
        self.keys_per_call.load(Ordering::Relaxed)
    }

    /// After it has refused `refused` keys. A refusal usually names the limit.
    pub fn take_fewer_keys(&self, refused: usize, said: &str) {
        let numbers = said
            .split(|c: char| !c.is_ascii_digit())
            .filter_map(|digits| digits.parse().ok());
        let named = numbers.filter(|number| (2..refused).contains(number)).max();
        self.keys_per_call
            .fetch_min(named.unwrap_or(refused.div_ceil(2)), Ordering::Relaxed);
    }

    /// The program has the same address on devnet, so nothing that a node says counts until this
    /// has passed.
    pub async fn check_cluster(&self) -> Result<()> {
        let genesis = self
            .exchange::<String>(Method::Genesis, &json!([]), Urgency::Now)
            .await;
        match genesis {
            Ok(Some(hash)) if hash == MAINNET_GENESIS => {}
            Ok(hash) => {
                let hash = text::excerpt(&hash.unwrap_or_default(), 44);
                return Err(self.mark_off_mainnet(format!("its genesis hash is {hash}")));
            }
            Err(VenueError::Unserved { .. }) => self.check_currency().await?,
            Err(error) => return Err(error),
        }
        self.is_on_mainnet.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// For a node that does not name its cluster. Only on mainnet does the market price in real
    /// USDC.
    async fn check_currency(&self) -> Result<()> {
        let params = json!([[MARKET], {"encoding": "base64", "commitment": "confirmed"}]);
        let reply: Option<Response<Vec<Option<UiAccount>>>> = self
            .exchange(Method::Accounts, &params, Urgency::Now)
            .await?;
        let market = reply.and_then(|mut reply| reply.value.pop()?);
        let currency = market.and_then(|market| Account::from_reply(&market)?.market_currency());
        if currency == Some(USDC) {
            return Ok(());
        }
        let sign = "it has no market that prices in mainnet's USDC";
        Err(self.mark_off_mainnet(sign.into()))
    }

    /// Has the next call check again, and returns the error to report.
    fn mark_off_mainnet(&self, sign: String) -> VenueError {
        self.is_on_mainnet.store(false, Ordering::Relaxed);
        VenueError::OtherCluster {
            place: self.place(),
            sign,
        }
    }

    /// Nothing, if the result is null.
    pub async fn call<T>(
        &self,
        method: Method,
        params: &Value,
        urgency: Urgency,
    ) -> Result<Option<T>>
    where
        T: DeserializeOwned + Send + 'static,
    {
        // What stands behind a URL can change, and a snapshot can do the most harm.
        if method == Method::ProgramAccounts || !self.is_on_mainnet.load(Ordering::Relaxed) {
            self.check_cluster().await?;
        }
        self.exchange(method, params, urgency).await
    }

    async fn exchange<T>(
        &self,
        method: Method,
        params: &Value,
        urgency: Urgency,
    ) -> Result<Option<T>>
    where
        T: DeserializeOwned + Send + 'static,
    {
        self.limits.wait_for_turn(method, urgency).await?;
        let reply = self.send(method, params).await?;
        let quota = Quota::of(&reply.headers);
        if let Some(quota) = quota {
            self.limits.follow_quota(method, quota).await?;
        }

        let body = reply.body.clone();
        let parse = move || serde_json::from_slice::<Answer<T>>(&body);
        let answer = if method == Method::ProgramAccounts {
            // Tens of megabytes, which must not hold up the live events that share this task.
            tokio::task::spawn_blocking(parse)
                .await
                .map_err(|cause| reply.unreadable(&cause))?
        } else {
            parse()
        };
        let failure = match answer {
            Ok(Answer {
                error: Some(failure),
                ..
            }) => failure,
            _ if !reply.status.is_success() => Failure::default(),
            Ok(Answer { result, .. }) => return Ok(result),
            // A parser's error may quote the reply, which may quote our URL.
            Err(cause) => {
                let cause = self.url.redact(&cause.to_string());
                return Err(reply.unreadable(&cause).into());
            }
        };

        let error = self.interpret(method, &reply, &failure, quota);
        if let Some(mut wait) = error.retry_after()
            && is_throttled(&reply, &failure)
        {
            if self.has_fallbacks {
                wait = wait.min(limits::WINDOW);
            }
            self.limits.slow_down(method, quota, wait).await?;
        }
        Err(error)
    }

    async fn send(&self, method: Method, params: &Value) -> Result<Reply> {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method.name(), "params": params});
        let mut request = self.http.post(self.url.expose().clone()).json(&body);
        let mut max_bytes = http::MAX_REPLY_BYTES;
        if method == Method::ProgramAccounts {
            request = request.timeout(SNAPSHOT_TIMEOUT);
            max_bytes = MAX_SNAPSHOT_BYTES;
        }
        Ok(http::call("solana", request, self.place(), max_bytes).await?)
    }

    /// Providers refuse with a status, with an error code, or with both.
    fn interpret(
        &self,
        method: Method,
        reply: &Reply,
        failure: &Failure,
        quota: Option<Quota>,
    ) -> VenueError {
        let place = self.place();
        let mut said = text::excerpt(&self.url.redact(&failure.message), 200);
        if said.is_empty() {
            said = reply.status.to_string();
        }
        let is_switched_off = quota.is_some_and(|quota| quota.limit == 0);
        if is_switched_off || is_unserved(method, reply, failure) {
            return VenueError::Unserved {
                place,
                call: method.name(),
                purpose: method.purpose(),
                said,
            };
        }
        if is_throttled(reply, failure) {
            let wait = http::retry_after(&reply.headers).unwrap_or(USUAL_WAIT);
            let fix = "too many calls. If this lasts, lower `calls_per_10s` under [solana]";
            return reply.refused(None, fix, Some(wait)).into();
        }
        if method == Method::Accounts && has_too_many_keys(reply, failure) {
            let said = text::excerpt(&self.url.redact(&failure.message), 200);
            return VenueError::TooManyKeys { place, said };
        }
        if reply.status.is_success() {
            return VenueError::Rejected {
                place,
                call: method.name(),
                code: failure.code,
                detail: said,
            };
        }
        let fix = "check `rpc_url` under [solana]";
        if failure.message.is_empty() {
            return reply.refused(None, fix, None).into();
        }
        reply.refused(None, &format!("{said}: {fix}"), None).into()
    }
}

fn is_throttled(reply: &Reply, failure: &Failure) -> bool {
    reply.status == StatusCode::TOO_MANY_REQUESTS || [429, -32_429].contains(&failure.code)
}

fn is_unserved(method: Method, reply: &Reply, failure: &Failure) -> bool {
    // A 403 on a call that every plan has is about the key or the address, and not about the call.
    let depends_on_plan = method == Method::ProgramAccounts || method.is_optional();
    reply.status == StatusCode::GONE
        || (reply.status == StatusCode::FORBIDDEN && depends_on_plan)
        || [410, -32_010, -32_601].contains(&failure.code)
}

fn has_too_many_keys(reply: &Reply, failure: &Failure) -> bool {
    let message = failure.message.to_lowercase();
    let is_about_a_limit = ["too many", "max", "limit", "exceed"]
        .iter()
        .any(|word| message.contains(word));
    let is_invalid_request = [-32_600, -32_602].contains(&failure.code);
    reply.status == StatusCode::PAYLOAD_TOO_LARGE
        || failure.code == -32_615
        || (is_invalid_request && is_about_a_limit)
}
