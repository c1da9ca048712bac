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

use super::finding::Finding;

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
        json!({
            "signature": self.signature,
            "problem": problem,
            "signers": self.transaction.signers(),
            "calls": describe(self.transaction.calls()),
            "inner_calls": describe(self.transaction.inner_calls()),
        })
    }

    fn has_unknown_instruction(&self) -> bool {
        let effects = self.transaction.effects();
        effects
            .iter()
            .any(|effect| matches!(effect, Effect::Unknown(_)))
    }
}

fn describe(calls: Vec<Call>) -> Vec<Value> {
    let mut described = Vec::new();
    for call in calls {
        let start: String = call
            .data
            .iter()
            .take(8)
            .map(|byte| format!("{byte:02x}"))
            .collect();
        described.push(json!({
            "program": call.program,
            "data_starts": start,
            "data_bytes": call.data.len(),
            "accounts": call.accounts,
        }));
    }
    described
}

pub(super) async fn check(node: &Node, fee: Fee, limits: &Limits) -> Vec<Finding> {
    let mut recent = Vec::new();
    // The program's history is mostly bids, and the treasury's mostly sales.
    for address in [TREASURY, MARKETPLACE] {
        if let Err(error) = read_latest(node, address, &mut recent).await {
            return vec![Finding::failed("instructions", error)];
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
    let entries = retry::up_to(TRIES, || node.signatures(address, None, SAMPLED)).await?;
    for entry in entries {
        let is_known = recent
            .iter()
            .any(|known| known.signature == entry.signature);
        if is_known || !entry.has_succeeded() {
            continue;
        }
        let read = || node.transaction(&entry.signature, Urgency::Now);
        let found = retry::up_to(TRIES, read).await?;
        if let Some(transaction) = found {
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
    if read == 0 {
        return Finding::unseen(subject, "the node gave no recent transaction");
    }
    let unknown: Vec<_> = recent
        .iter()
        .filter(|recent| recent.has_unknown_instruction())
        .collect();
    let Some(example) = unknown.first() else {
        return Finding::ok(
            subject,
            format!("all are known in the last {read} transactions"),
        );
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
    Finding::warning(subject, detail).with_evidence(evidence)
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
        if passed == 0 {
            return Finding::unseen(subject, "no recent transaction is one purchase or one sale");
        }
        return Finding::ok(subject, format!("all {passed} recent trades would pass"));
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
    let finding = Finding::warning(subject, detail).with_evidence(evidence);
    if passed == 0 {
        finding.with_next_step("Stay in paper mode: a real trade would probably be refused too.")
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
        if !calls.iter().any(|call| call.accounts.contains(&TREASURY)) {
            wrong.push(recent.evidence("it does not name the treasury"));
        } else if let Some(paid) = recent.transaction.usdc_gained_by(TREASURY) {
            if paid == expected {
                fitting += 1;
            } else {
                let problem = format!("the treasury got ${paid} in place of ${expected}");
                wrong.push(recent.evidence(&problem));
            }
        }
    }
    if !wrong.is_empty() {
        let detail = format!(
            "{} of {} recent sales did not pay the treasury the expected fee",
            wrong.len(),
            wrong.len() + fitting
        );
        Finding::warning(subject, detail).with_evidence(wrong)
    } else if fitting == 0 {
        Finding::unseen(subject, "no recent sale shows what the treasury got")
    } else {
        let detail = format!("all {fitting} recent sales paid the treasury the expected fee");
        Finding::ok(subject, detail)
    }
}
