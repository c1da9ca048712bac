//! The limits that the signer and GrailSwap hold, and how much of them is used.

use std::time::Duration;

use market::{
    Intent, Trade, Usdc,
    time::{self, Timestamp},
};
use serde::{Deserialize, Serialize};
use store::{Store, StoreError};
use telemetry::{METRICS, Part};
use tokio::time::{sleep, timeout};
use venues::grailswap::KeyLimits;

use crate::{TradeService, Trader, service::Result};

const SIGNER_EVERY: Duration = Duration::from_secs(2);
const SIGNER_PATIENCE: Duration = Duration::from_secs(10);
const ACCOUNT_EVERY: Duration = Duration::from_mins(5);
const BELIEVED_FOR: Duration = Duration::from_secs(15);

/// What the trader last heard from the signer and from GrailSwap, for processes that can ask
/// neither.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Caps {
    pub signer: Option<signer::Status>,
    pub grailswap: Option<KeyLimits>,
    pub checked_at: Option<Timestamp>,
}

impl Caps {
    const CHECKPOINT: &str = "trading:caps";

    pub async fn stored(store: &Store) -> std::result::Result<Self, StoreError> {
        Ok(store
            .checkpoint(Self::CHECKPOINT)
            .await?
            .unwrap_or_default())
    }

    /// The signer's word, if it is recent.
    pub fn signer_now(&self) -> Option<signer::Status> {
        self.signer.clone().filter(|_| {
            self.checked_at
                .is_some_and(|at| time::between(at, Timestamp::now()) < BELIEVED_FOR)
        })
    }
}

/// Whether GrailSwap would take all of these.
pub(crate) fn fits(account: &KeyLimits, intents: &[Intent]) -> bool {
    let prices = || intents.iter().map(|intent| intent.price_usdc);
    prices().sum::<Usdc>() <= account.remaining_usdc
        && prices().all(|price| price <= account.per_trade_usdc)
}

impl TradeService {
    /// Why the signer or GrailSwap would refuse a trade, going by what they last said.
    pub async fn foreseen_refusals(&self, trade: &Trade, caps: &Caps) -> Result<Vec<String>> {
        let (intents, cost) = (
            trade.intents().collect::<Vec<_>>(),
            self.facts(trade).await?.cost,
        );
        let by_signer = caps.signer_now().and_then(|status| {
            let used = (status.used_usdc, status.used_trades);
            let refusal = status
                .mandate
                .ok()?
                .allows(&intents, used, |_| cost, Timestamp::now())
                .err()?;
            Some(format!("the mandate does not cover it: {refusal}"))
        });
        let over_caps = caps.grailswap.filter(|account| !fits(account, &intents));
        Ok(by_signer
            .into_iter()
            .chain(over_caps.map(|_| "GrailSwap's caps do not cover it".into()))
            .collect())
    }
}

impl Trader {
    pub(crate) async fn watch_signer(&self) -> Result<()> {
        let health = self.live.as_ref().map(|_| self.health.part(Part::SIGNER));
        loop {
            METRICS
                .halted
                .set(self.desk.halted().await?.is_some().into());
            if let Some((live, health)) = self.live.as_ref().zip(health.as_ref()) {
                let status = ask_status(&live.signer).await;
                health.report(
                    status
                        .as_ref()
                        .map_or_else(|cause| Some(cause.clone()), why_it_cannot_sign),
                );
                let status = status.ok();
                let mandate = status
                    .as_ref()
                    .and_then(|status| status.mandate.as_ref().ok());
                METRICS
                    .mandate_expiry
                    .set(mandate.map_or(0, |mandate| mandate.expires_at.as_second()));
                report_cap(
                    "mandate",
                    status
                        .as_ref()
                        .zip(mandate)
                        .map(|(status, mandate)| (status.used_usdc, mandate.max_daily_usdc)),
                );
                let note = |caps: &mut Caps| {
                    (caps.signer, caps.checked_at) = (status, Some(Timestamp::now()))
                };
                self.desk
                    .store
                    .update_checkpoint(Caps::CHECKPOINT, note)
                    .await?;
            }
            sleep(SIGNER_EVERY).await;
        }
    }

    pub(crate) async fn watch_account(&self) -> Result<()> {
        let Some(live) = &self.live else {
            return Ok(());
        };
        loop {
            let account = live.grailswap.account().await.ok();
            report_cap(
                "grailswap",
                account.map(|account| (account.used_usdc, account.daily_usdc)),
            );
            self.desk
                .store
                .update_checkpoint(Caps::CHECKPOINT, |caps: &mut Caps| caps.grailswap = account)
                .await?;
            // It shares the feed's budget.
            sleep(SIGNER_EVERY).await;
            let _ = timeout(
                if account.is_some() {
                    ACCOUNT_EVERY
                } else {
                    SIGNER_EVERY * 15
                },
                self.holds_changed.notified(),
            )
            .await;
        }
    }
}

async fn ask_status(signer: &signer::Client) -> std::result::Result<signer::Status, String> {
    match timeout(SIGNER_PATIENCE, signer.status()).await {
        Ok(status) => status.map_err(|refusal| refusal.why),
        Err(_) => Err("the signer does not answer".into()),
    }
}

fn why_it_cannot_sign(status: &signer::Status) -> Option<String> {
    match &status.mandate {
        Err(why) => Some(why.clone()),
        Ok(mandate) if mandate.expires_at <= Timestamp::now() => {
            Some("the signer's mandate has expired".into())
        }
        Ok(_) => status
            .node_outage
            .as_ref()
            .map(|cause| format!("the signer's node is failing: {cause}")),
    }
}

fn report_cap(cap: &str, used_and_limit: Option<(Usdc, Usdc)>) {
    let (used, limit) = used_and_limit.unwrap_or_default();
    METRICS
        .spent
        .with_label_values(&[cap])
        .set((used.micro() / 1_000_000) as i64);
    METRICS
        .caps
        .with_label_values(&[cap])
        .set((limit.micro() / 1_000_000) as i64);
}
