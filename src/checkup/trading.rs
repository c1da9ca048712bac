//! Whether the signer, the caps and the wallet can cover what the rules would trade.

use engine::RuleSet;
use market::{Action, Operation, Usdc, time::Timestamp};
use notifier::render::dollars;
use trader::{Caps, Mode};
use venues::{
    grailswap::KeyLimits,
    solana::{Node, Urgency, addresses, addresses::USDC},
};

use super::{Finding, Status};
use crate::config::Config;

/// Nothing in paper mode.
pub async fn signer_status(
    config: &Config,
    stored: &Caps,
) -> Option<Result<signer::Status, String>> {
    let socket = config
        .trading
        .signer_socket
        .clone()
        .filter(|_| config.trading.mode != Mode::Paper)?;
    // A process that may not use the socket goes by what the trader has just heard.
    Some(
        signer::Client(socket)
            .status()
            .await
            .or_else(|refusal| stored.signer_now().ok_or(refusal.why)),
    )
}

pub async fn check(
    config: &Config,
    rules: &RuleSet,
    http: &reqwest::Client,
    signer: Option<Result<signer::Status, String>>,
    account: Option<KeyLimits>,
) -> Vec<Finding> {
    let finding = |status, detail: String| Finding::new("trading", status, detail);
    let Some(status) = signer else {
        return vec![finding(
            Status::Ok,
            "paper mode: nothing is spent, and no signer is needed".into(),
        )];
    };
    let (status, mandate) = match status.and_then(|status| Ok((status.clone(), status.mandate?))) {
        Ok((_, mandate)) if mandate.expires_at <= Timestamp::now() => {
            return vec![finding(Status::Failed, "the mandate has expired".into())];
        }
        Ok(found) => found,
        Err(why) => {
            return vec![
                finding(Status::Failed, why)
                    .then("Start `slabscout signer serve`, with a valid mandate."),
            ];
        }
    };
    let wallet = status.wallet;
    let mut findings = vec![finding(
        Status::Ok,
        format!(
            "the signer holds {wallet}, with a mandate until {:.0}",
            mandate.expires_at
        ),
    )];
    if let Some(cause) = &status.node_outage {
        let failing = finding(
            Status::Failed,
            format!("the signer's node is failing: {cause}"),
        );
        findings.push(failing.then("Check the signer's `--rpc-url`."));
    }
    if account
        .and_then(|account| account.wallet)
        .is_some_and(|keyed| keyed != wallet)
    {
        findings.push(finding(
            Status::Failed,
            "GrailSwap's key belongs to another wallet than the signer's".into(),
        ));
    }
    if !config.wallets.contains(&wallet) {
        findings.push(finding(
            Status::Warning,
            format!("add {wallet} to `wallets`, so that its cards count as held"),
        ));
    }
    let node = Node::new(http.clone(), &config.solana);
    let accounts = match node
        .accounts(
            &[wallet, addresses::token_account(wallet, USDC)],
            0,
            Urgency::Now,
        )
        .await
    {
        Ok(read) => read.value,
        Err(error) => {
            return findings
                .into_iter()
                .chain([finding(Status::Failed, error.to_string())])
                .collect();
        }
    };
    let lamports = accounts[0].as_ref().map_or(0, |account| account.lamports);
    if lamports < mandate.max_lamports {
        findings.push(finding(
            Status::Warning,
            format!(
                "the wallet has {lamports} lamports, and a trade may need {}",
                mandate.max_lamports
            ),
        ));
    }
    let mut limits = vec![
        (
            "the wallet's USDC",
            Usdc::from_micro(
                accounts[1]
                    .as_ref()
                    .and_then(|account| account.tokens(wallet, USDC))
                    .unwrap_or_default(),
            ),
        ),
        ("the mandate's cap on a trade", mandate.max_trade_usdc),
        (
            "what the mandate leaves today",
            mandate.max_daily_usdc.saturating_sub(status.used_usdc),
        ),
    ];
    limits.extend(account.iter().flat_map(|account| {
        [
            ("GrailSwap's cap on a trade", account.per_trade_usdc),
            ("what GrailSwap leaves today", account.remaining_usdc),
        ]
    }));
    for (rule, action) in rules
        .rules()
        .iter()
        .filter_map(|rule| Some((rule, rule.action?)))
    {
        let needs = [
            (Operation::Buy, action != Action::AcceptBid),
            (Operation::AcceptBid, action != Action::Buy),
        ];
        if let Some((lacking, _)) = needs
            .iter()
            .find(|(operation, needed)| *needed && !mandate.actions.contains(operation))
        {
            findings.push(finding(
                Status::Warning,
                format!(
                    "rule {} needs {} among the mandate's `actions`",
                    rule.id,
                    lacking.name()
                ),
            ));
        }
        let tightest = limits
            .iter()
            .skip(usize::from(action == Action::AcceptBid))
            .min_by_key(|(_, limit)| *limit);
        if let Some((what, limit)) =
            tightest.filter(|(_, limit)| rule.max_price().is_none_or(|most| most > *limit))
        {
            findings.push(finding(
                Status::Warning,
                format!(
                    "rule {} can match above {what}, {}, and those trades will not be made",
                    rule.id,
                    dollars(*limit)
                ),
            ));
        }
    }
    findings
}
