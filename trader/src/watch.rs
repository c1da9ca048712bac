//! Keeps asking the signer and GrailSwap for their limits, for the store, the metrics and health.

use std::time::Duration;

use market::{Usdc, time::Timestamp};
use store::{LimitHolder, Store};
use telemetry::{Health, METRICS, Part};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use crate::{error::Result, route::GrailSwapRoute};

const HALT_EVERY: Duration = Duration::from_secs(2);
const SIGNER_EVERY: Duration = Duration::from_secs(2);
const SIGNER_PATIENCE: Duration = Duration::from_secs(10);
const ACCOUNT_EVERY: Duration = Duration::from_mins(5);
const ACCOUNT_RETRY: Duration = Duration::from_secs(30);
/// A read of the account shares the feed's request budget.
const ACCOUNT_LEAST_PAUSE: Duration = Duration::from_secs(2);

pub(crate) async fn watch_halt(store: &Store) -> Result<()> {
    loop {
        let is_halted = store.halt().await?.is_some();
        METRICS.halted.set(is_halted.into());
        sleep(HALT_EVERY).await;
    }
}

pub(crate) async fn watch_signer(
    store: &Store,
    route: Option<&GrailSwapRoute>,
    health: &Health,
) -> Result<()> {
    let Some(route) = route else {
        return Ok(());
    };
    let health = health.part(Part::SIGNER);
    loop {
        let answer = ask_status(&route.signer).await;
        let fault = match &answer {
            Ok(status) => why_it_cannot_sign(status),
            Err(cause) => Some(cause.clone()),
        };
        health.report(fault);
        let status = answer.ok();
        report_mandate(status.as_ref());
        store
            .save_trading_limits(LimitHolder::Signer, status.as_ref())
            .await?;
        sleep(SIGNER_EVERY).await;
    }
}

pub(crate) async fn watch_account(
    store: &Store,
    route: Option<&GrailSwapRoute>,
    holds_changed: &Notify,
) -> Result<()> {
    let Some(route) = route else {
        return Ok(());
    };
    loop {
        let limits = route.grailswap.account().await.ok();
        match &limits {
            Some(limits) => report_cap("grailswap", limits.used_usdc, limits.daily_usdc),
            None => report_cap("grailswap", Usdc::ZERO, Usdc::ZERO),
        }
        store
            .save_trading_limits(LimitHolder::GrailSwap, limits.as_ref())
            .await?;

        sleep(ACCOUNT_LEAST_PAUSE).await;
        let wait = if limits.is_some() {
            ACCOUNT_EVERY
        } else {
            ACCOUNT_RETRY
        };
        tokio::select! {
            () = holds_changed.notified() => {}
            () = sleep(wait) => {}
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
    let mandate = match &status.mandate {
        Ok(mandate) => mandate,
        Err(why) => return Some(why.clone()),
    };
    if mandate.expires_at <= Timestamp::now() {
        return Some("the signer's mandate has expired".into());
    }
    let cause = status.node_outage.as_ref()?;
    Some(format!("the signer's node is failing: {cause}"))
}

fn report_mandate(status: Option<&signer::Status>) {
    if let Some(status) = status
        && let Ok(mandate) = &status.mandate
    {
        METRICS.mandate_expiry.set(mandate.expires_at.as_second());
        report_cap("mandate", status.used_usdc, mandate.max_daily_usdc);
    } else {
        METRICS.mandate_expiry.set(0);
        report_cap("mandate", Usdc::ZERO, Usdc::ZERO);
    }
}

fn report_cap(cap: &str, used: Usdc, limit: Usdc) {
    let whole_usdc = |amount: Usdc| (amount.micro() / 1_000_000) as i64;
    METRICS
        .spent
        .with_label_values(&[cap])
        .set(whole_usdc(used));
    METRICS
        .caps
        .with_label_values(&[cap])
        .set(whole_usdc(limit));
}
