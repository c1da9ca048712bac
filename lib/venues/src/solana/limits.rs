//! The calls that we make to a node, and how many of each it allows.

use std::{collections::BTreeMap, time::Duration};

use net::{Result, budget::Budget};
use reqwest::header::HeaderMap;
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};
use tokio::sync::Mutex;

/// A little over the node's ten seconds, since it counts arrivals and we count departures.
pub(super) const WINDOW: Duration = Duration::from_millis(10_500);
/// Of the public node's 100 for all methods together. The rest is left to the signer and to
/// commands.
const PUBLIC_TOTAL: usize = 90;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Urgency {
    /// An alert or a trade waits for it.
    Now,
    /// It leaves a third of each limit to those.
    Background,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter, IntoStaticStr)]
pub(super) enum Method {
    #[strum(serialize = "getMultipleAccounts")]
    Accounts,
    #[strum(serialize = "getProgramAccounts")]
    ProgramAccounts,
    #[strum(serialize = "getTokenAccountsByOwner")]
    TokenAccounts,
    #[strum(serialize = "getTransaction")]
    Transaction,
    #[strum(serialize = "getSignaturesForAddress")]
    Signatures,
    #[strum(serialize = "getSignatureStatuses")]
    Statuses,
    #[strum(serialize = "simulateTransaction")]
    Simulate,
    #[strum(serialize = "isBlockhashValid")]
    BlockhashValidity,
    #[strum(serialize = "getEpochInfo")]
    Epoch,
    #[strum(serialize = "getGenesisHash")]
    Genesis,
}

impl Method {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Ends the sentence "slabscout needs it".
    pub fn purpose(self) -> &'static str {
        match self {
            Self::Accounts => "to check owners and the funds behind bids",
            Self::ProgramAccounts => "to load the book",
            Self::TokenAccounts => "to find a card outside its owner's usual token account",
            Self::Transaction => "to learn of sales and delistings",
            Self::Signatures => "to find the sales that it has missed",
            Self::Statuses | Self::BlockhashValidity => "to follow up a trade",
            Self::Simulate => "to check a trade before signing it",
            Self::Epoch => "to know how far the chain has come",
            Self::Genesis => "to know that the node is on mainnet",
        }
    }

    /// Whether deals are still found on a node that does not serve it.
    pub fn is_optional(self) -> bool {
        matches!(self, Self::TokenAccounts | Self::Signatures | Self::Genesis)
    }

    /// Our share of the public node's limit. It allows 50 reads of accounts, and 40 of most other
    /// calls.
    fn public_limit(self) -> usize {
        match self {
            Self::Transaction | Self::Signatures | Self::ProgramAccounts => 10,
            Self::Accounts => 45,
            _ => 36,
        }
    }
}

/// What a reply's headers say of its method's limit. The public node and Triton send them.
#[derive(Clone, Copy)]
pub(super) struct Quota {
    /// Zero if the method is switched off.
    pub limit: usize,
    remaining: Option<usize>,
}

impl Quota {
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse().ok();
        Some(Self {
            limit: number("x-ratelimit-method-limit")?,
            remaining: number("x-ratelimit-method-remaining"),
        })
    }
}

struct MethodLimit {
    budget: Budget,
    /// Background callers queue here, so that none is passed over for ever.
    background_queue: Mutex<()>,
}

/// One node's limits.
pub(super) struct Limits {
    /// Has every method.
    methods: BTreeMap<Method, MethodLimit>,
    total: Budget,
}

impl Limits {
    /// `per_method` replaces the public node's limits.
    pub fn new(per_method: Option<usize>) -> Self {
        let mut methods = BTreeMap::new();
        for method in Method::iter() {
            let calls = per_method.unwrap_or(method.public_limit());
            let limit = MethodLimit {
                budget: Budget::local(method.name(), calls, WINDOW),
                background_queue: Mutex::default(),
            };
            methods.insert(method, limit);
        }
        let total = per_method.map_or(PUBLIC_TOTAL, |calls| calls * 5 / 2);
        Self {
            methods,
            total: Budget::local("solana", total, WINDOW),
        }
    }

    pub async fn wait_for_turn(&self, method: Method, urgency: Urgency) -> Result<()> {
        let limit = &self.methods[&method];
        match urgency {
            Urgency::Now => {
                self.total.take(0).await?;
                limit.budget.take(0).await
            }
            Urgency::Background => {
                let _first_in_line = limit.background_queue.lock().await;
                self.total.take_spare().await?;
                limit.budget.take_spare().await
            }
        }
    }

    pub async fn follow_quota(&self, method: Method, quota: Quota) -> Result<()> {
        if quota.limit == 0 {
            return Ok(());
        }
        self.methods[&method]
            .budget
            .follow_quota(quota.limit, quota.remaining)
            .await
    }

    /// After a refusal for too many calls. Only the limit that was overrun is lowered, so that
    /// other methods go on.
    pub async fn slow_down(
        &self,
        method: Method,
        quota: Option<Quota>,
        wait: Duration,
    ) -> Result<()> {
        let method_has_room = quota.is_some_and(|quota| quota.remaining > Some(0));
        let overrun = if method_has_room {
            &self.total
        } else {
            &self.methods[&method].budget
        };
        overrun.learn_from_refusal().await?;
        overrun.block(wait).await
    }
}
