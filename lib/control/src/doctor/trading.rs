//! Whether the signer, the caps and the wallet can cover what the rules would trade.

use engine::{Rule, RuleSet};
use market::{Action, Address, Fee, Intent, Operation, Usdc, time::Timestamp};
use notifier::render::dollars;
use signer::{Limits, Mandate};
use store::Store;
use trader::Caps;
use venues::{
    VenueError,
    grailswap::KeyLimits,
    solana::{Node, Urgency, addresses, addresses::USDC},
};

use super::finding::Finding;
use crate::Setup;

const SUBJECT: &str = "trading";

pub(super) enum SignerAnswer {
    /// Paper mode has no signer.
    NotNeeded,
    /// It does not answer, or has no valid mandate.
    Unusable(String),
    Ready(Box<ReadySigner>),
}

pub(super) struct ReadySigner {
    status: signer::Status,
    mandate: Mandate,
}

impl SignerAnswer {
    pub fn limits(&self) -> Limits {
        match self {
            Self::Ready(signer) => signer.mandate.limits(),
            Self::NotNeeded | Self::Unusable(_) => Limits::default(),
        }
    }
}

pub(super) async fn ask_signer(setup: &Setup, store: Option<&Store>) -> SignerAnswer {
    let client = match &setup.trading.signer_socket {
        Some(socket) if !setup.is_paper() => signer::Client(socket.clone()),
        _ => return SignerAnswer::NotNeeded,
    };
    let status = match client.status().await {
        Ok(status) => status,
        // A process that may not use the socket goes by what the trader has just heard.
        Err(refusal) => match stored_status(store).await {
            Some(status) => status,
            None => return SignerAnswer::Unusable(refusal.why),
        },
    };
    match status.mandate.clone() {
        Ok(mandate) => SignerAnswer::Ready(Box::new(ReadySigner { status, mandate })),
        Err(why) => SignerAnswer::Unusable(why),
    }
}

async fn stored_status(store: Option<&Store>) -> Option<signer::Status> {
    Caps::stored(store?).await.ok()?.signer
}

pub(super) async fn check(
    setup: &Setup,
    rules: &RuleSet,
    http: &reqwest::Client,
    answer: SignerAnswer,
    key_limits: Option<KeyLimits>,
) -> Vec<Finding> {
    let signer = match answer {
        SignerAnswer::Ready(signer) => signer,
        SignerAnswer::NotNeeded => {
            let detail = "paper mode: nothing is spent, and no signer is needed";
            return vec![Finding::ok(SUBJECT, detail)];
        }
        SignerAnswer::Unusable(why) => {
            let next_step = "Start `slabscout signer serve`, with a valid mandate.";
            return vec![Finding::failed(SUBJECT, why).with_next_step(next_step)];
        }
    };
    if signer.mandate.expires_at <= Timestamp::now() {
        return vec![Finding::failed(SUBJECT, "the mandate has expired")];
    }
    let mut findings = check_signer(setup, &signer, key_limits);

    let node = Node::new(http.clone(), &setup.solana);
    let balances = match read_balances(&node, signer.status.wallet).await {
        Ok(balances) => balances,
        Err(error) => {
            findings.push(Finding::failed(SUBJECT, error));
            return findings;
        }
    };
    let needed = signer.mandate.max_lamports;
    if balances.lamports < needed {
        let detail = format!(
            "the wallet has {} lamports, and a trade may need {needed}",
            balances.lamports
        );
        findings.push(Finding::warning(SUBJECT, detail));
    }

    let funds = Funds {
        signer: &signer,
        caps: Caps {
            signer: Some(signer.status.clone()),
            grailswap: key_limits,
        },
        usdc: balances.usdc,
    };
    for rule in rules.rules() {
        if let Some(action) = rule.action {
            findings.extend(funds.check_rule(rule, action));
        }
    }
    findings
}

fn check_signer(
    setup: &Setup,
    signer: &ReadySigner,
    key_limits: Option<KeyLimits>,
) -> Vec<Finding> {
    let wallet = signer.status.wallet;
    let until = signer.mandate.expires_at;
    let detail = format!("the signer holds {wallet}, with a mandate until {until:.0}");
    let mut findings = vec![Finding::ok(SUBJECT, detail)];

    if let Some(cause) = &signer.status.node_outage {
        let failure = Finding::failed(SUBJECT, format!("the signer's node is failing: {cause}"));
        findings.push(failure.with_next_step("Check the signer's `--rpc-url`."));
    }
    if let Some(keys_wallet) = key_limits.and_then(|key| key.wallet)
        && keys_wallet != wallet
    {
        let detail = "GrailSwap's key belongs to another wallet than the signer's";
        findings.push(Finding::failed(SUBJECT, detail));
    }
    if !setup.wallets.contains(&wallet) {
        let detail = format!("add {wallet} to `wallets`, so that its cards count as held");
        findings.push(Finding::warning(SUBJECT, detail));
    }
    findings
}

struct Balances {
    lamports: u64,
    usdc: Usdc,
}

async fn read_balances(node: &Node, wallet: Address) -> Result<Balances, VenueError> {
    let wanted = [wallet, addresses::token_account(wallet, USDC)];
    let accounts = node.accounts(&wanted, 0, Urgency::Now).await?.value;
    let lamports = accounts[0].as_ref().map_or(0, |account| account.lamports);
    let tokens = accounts[1]
        .as_ref()
        .and_then(|account| account.tokens(wallet, USDC));
    Ok(Balances {
        lamports,
        usdc: Usdc::from_micro(tokens.unwrap_or_default()),
    })
}

/// All that limits a trade.
struct Funds<'a> {
    signer: &'a ReadySigner,
    caps: Caps,
    /// In the wallet.
    usdc: Usdc,
}

struct NamedLimit {
    name: &'static str,
    amount: Usdc,
}

impl Funds<'_> {
    fn check_rule(&self, rule: &Rule, action: Action) -> Vec<Finding> {
        let id = &rule.id;
        let mut warnings = Vec::new();
        let allowed = &self.signer.mandate.actions;
        let lacking = operations(action)
            .iter()
            .find(|needed| !allowed.contains(needed));
        if let Some(operation) = lacking {
            let operation = operation.name();
            warnings.push(format!(
                "rule {id} needs {operation} among the mandate's `actions`"
            ));
        }

        let highest_price = rule.max_price();
        let obstacles = match highest_price {
            Some(price) => self.obstacles(action, price),
            None => vec!["it has no highest price".into()],
        };
        if let Some(obstacle) = obstacles.first() {
            // A limit with its amount tells the user more than a refusal does.
            let NamedLimit { name, amount } = self.tightest_limit(action);
            if highest_price.is_none_or(|price| price > amount) {
                warnings.push(format!(
                    "rule {id} can match above {name}, {}, and those trades will not be made",
                    dollars(amount)
                ));
            } else if lacking.is_none() {
                warnings.push(format!(
                    "rule {id} cannot trade at its highest price: {obstacle}"
                ));
            }
        }
        warnings
            .iter()
            .map(|detail| Finding::warning(SUBJECT, detail))
            .collect()
    }

    /// What would stop a trade at `price`, of any card.
    fn obstacles(&self, action: Action, price: Usdc) -> Vec<String> {
        let mut intents = Vec::new();
        for &operation in operations(action) {
            let is_resale = action == Action::Flip && operation == Operation::AcceptBid;
            intents.push(Intent {
                operation,
                // Stands for a card of which the mandate says nothing.
                mint: self.signer.status.wallet,
                party: None,
                price_usdc: if is_resale {
                    break_even_bid(price)
                } else {
                    price
                },
            });
        }
        // A card's own floor is no matter of the rule's, so the card has cost nothing.
        let mut obstacles = self
            .caps
            .obstacles(&intents, Some(Usdc::ZERO), Timestamp::now());
        if action != Action::AcceptBid && price > self.usdc {
            obstacles.push("the wallet's USDC does not cover it".into());
        }
        obstacles
    }

    fn tightest_limit(&self, action: Action) -> NamedLimit {
        let ReadySigner { status, mandate } = self.signer;
        let mut limits = Vec::new();
        let mut add = |name, amount| limits.push(NamedLimit { name, amount });
        if action != Action::AcceptBid {
            add("the wallet's USDC", self.usdc);
        }
        add("the mandate's cap on a trade", mandate.max_trade_usdc);
        add(
            "what the mandate leaves today",
            mandate.max_daily_usdc.saturating_sub(status.used_usdc),
        );
        if let Some(key) = &self.caps.grailswap {
            add("GrailSwap's cap on a trade", key.per_trade_usdc);
            add("what GrailSwap leaves today", key.remaining_usdc);
        }
        limits.sort_by_key(|limit| limit.amount);
        limits.remove(0)
    }
}

fn operations(action: Action) -> &'static [Operation] {
    match action {
        Action::Buy => &[Operation::Buy],
        Action::AcceptBid => &[Operation::AcceptBid],
        Action::Flip => &[Operation::Buy, Operation::AcceptBid],
    }
}

/// The bid that brings back `cost` after the fee.
fn break_even_bid(cost: Usdc) -> Usdc {
    const BASIS_POINTS: u64 = 10_000;
    let kept = BASIS_POINTS - u64::from(Fee::USUAL.0);
    Usdc::from_micro(cost.micro().saturating_mul(BASIS_POINTS).div_ceil(kept))
}
