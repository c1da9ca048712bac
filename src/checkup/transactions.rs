//! Runs the marketplace's latest transactions through our decoders and the signer's checks.

use market::{Address, Fee};
use net::retry;
use serde_json::{Value, json};
use signer::Limits;
use venues::{
    VenueError,
    solana::{
        Node, Urgency,
        addresses::{MARKETPLACE, TREASURY},
        instructions::{Call, Effect, Transaction},
    },
};

use super::{Finding, Status};

/// Of each history. The public node gives ten in ten seconds.
const SAMPLED: usize = 10;
const TRIES: u32 = 2;

struct Recent {
    signature: String,
    transaction: Transaction,
}

impl Recent {
    /// All of it is public.
    fn evidence(&self, problem: &str) -> Value {
        let describe = |call: Call| {
            let start: String = call
                .data
                .iter()
                .take(8)
                .map(|byte| format!("{byte:02x}"))
                .collect();
            json!({"program": call.program, "data_starts": start, "data_bytes": call.data.len(), "accounts": call.accounts})
        };
        json!({
            "signature": self.signature,
            "problem": problem,
            "signers": self.transaction.signers(),
            "calls": self.transaction.calls().into_iter().map(describe).collect::<Value>(),
            "inner_calls": self.transaction.inner_calls().into_iter().map(describe).collect::<Value>(),
        })
    }
}

pub async fn check(node: &Node, fee: Fee, limits: &Limits) -> Vec<Finding> {
    let mut recent = Vec::new();
    // The program's history is mostly bids, and the treasury's mostly sales.
    for address in [TREASURY, MARKETPLACE] {
        if let Err(error) = read_latest(node, address, &mut recent).await {
            return vec![Finding::new("instructions", Status::Failed, error)];
        }
    }
    vec![
        instructions(&recent),
        signer_checks(&recent, limits),
        fees(&recent, fee),
    ]
}

async fn read_latest(
    node: &Node,
    address: Address,
    recent: &mut Vec<Recent>,
) -> Result<(), VenueError> {
    for entry in retry::up_to(TRIES, || node.signatures(address, None, SAMPLED)).await? {
        if !entry.has_succeeded()
            || recent
                .iter()
                .any(|known| known.signature == entry.signature)
        {
            continue;
        }
        if let Some(transaction) =
            retry::up_to(TRIES, || node.transaction(&entry.signature, Urgency::Now)).await?
        {
            recent.push(Recent {
                signature: entry.signature,
                transaction,
            });
        }
    }
    Ok(())
}

fn instructions(recent: &[Recent]) -> Finding {
    let subject = "instructions";
    let read = recent.len();
    let is_unknown = |recent: &&Recent| {
        recent
            .transaction
            .effects()
            .iter()
            .any(|effect| matches!(effect, Effect::Unknown(_)))
    };
    let unknown: Vec<_> = recent.iter().filter(is_unknown).collect();
    let Some(example) = unknown.first() else {
        return match read {
            0 => Finding::new(
                subject,
                Status::Unseen,
                "the node gave no recent transaction",
            ),
            _ => Finding::new(
                subject,
                Status::Ok,
                format!("all are known in the last {read} transactions"),
            ),
        };
    };
    let detail = format!(
        "{} of the last {read} transactions have an unknown one, such as {}. Their accounts are \
         read again instead",
        unknown.len(),
        example.signature
    );
    let evidence: Vec<_> = unknown
        .iter()
        .map(|recent| recent.evidence("an unknown instruction"))
        .collect();
    Finding::new(subject, Status::Warning, detail).showing(evidence)
}

fn signer_checks(recent: &[Recent], limits: &Limits) -> Finding {
    let subject = "signer's checks";
    let mut passed = 0;
    let mut refused = Vec::new();
    for recent in recent {
        match signer::replay(&recent.transaction, limits) {
            Some(Ok(_)) => passed += 1,
            Some(Err(refusal)) => refused.push((recent, refusal.why)),
            None => {}
        }
    }
    let Some((example, why)) = refused.first() else {
        return match passed {
            0 => Finding::new(
                subject,
                Status::Unseen,
                "no recent transaction is one purchase or one sale",
            ),
            _ => Finding::new(
                subject,
                Status::Ok,
                format!("all {passed} recent trades would pass"),
            ),
        };
    };
    // Other people's bots build their own transactions, so a refusal is not always a fault of ours.
    let detail = format!(
        "{} of {} recent trades would be refused, such as {}: {why}",
        refused.len(),
        refused.len() + passed,
        example.signature
    );
    let evidence: Vec<_> = refused
        .iter()
        .map(|(recent, why)| recent.evidence(why))
        .collect();
    let finding = Finding::new(subject, Status::Warning, detail).showing(evidence);
    if passed == 0 {
        finding.then("Stay in paper mode: a real trade would probably be refused too.")
    } else {
        finding
    }
}

/// That every sale pays the treasury, and that the program rounds its fee down.
fn fees(recent: &[Recent], fee: Fee) -> Finding {
    let subject = "fees";
    let mut fitting = 0;
    let mut wrong = Vec::new();
    for recent in recent {
        let [Effect::Sold { sale, .. }] = &recent.transaction.effects()[..] else {
            continue;
        };
        let expected = sale.price.saturating_sub(fee.net_of(sale.price));
        let calls = [recent.transaction.calls(), recent.transaction.inner_calls()].concat();
        match recent.transaction.usdc_gained_by(TREASURY) {
            _ if !calls.iter().any(|call| call.accounts.contains(&TREASURY)) => {
                wrong.push(recent.evidence("it does not name the treasury"));
            }
            Some(paid) if paid == expected => fitting += 1,
            Some(paid) => wrong.push(
                recent.evidence(&format!("the treasury got ${paid} in place of ${expected}")),
            ),
            None => {}
        }
    }
    match (fitting, wrong.len()) {
        (0, 0) => Finding::new(
            subject,
            Status::Unseen,
            "no recent sale shows what the treasury got",
        ),
        (_, 0) => Finding::new(
            subject,
            Status::Ok,
            format!("all {fitting} recent sales paid the treasury the expected fee"),
        ),
        (_, count) => {
            let detail = format!(
                "{count} of {} recent sales did not pay the treasury the expected fee",
                count + fitting
            );
            Finding::new(subject, Status::Warning, detail).showing(wrong)
        }
    }
}
