//! Runs the signer's checks on a trade that someone else has made, to see whether ours would pass.

use market::Intent;
use venues::solana::{InnerCall, instructions::Transaction};

use crate::{
    Inspected, Limits, Refusal, inner,
    inspect::Inspection,
    layouts::{Layout, Role},
    protocol::mismatch,
    wire::Outline,
};

/// The static checks and the policy on inner calls, as if its trader's wallet were ours. Nothing
/// for a transaction that we would never be asked to sign: one that sells no card, or several, or
/// does so through another program.
pub fn replay(transaction: &Transaction, limits: &Limits) -> Option<Result<Inspected, Refusal>> {
    let outline = Outline {
        signers: transaction.signers().to_vec(),
        calls: transaction.calls(),
    };
    let sales: Vec<_> = outline.calls.iter().filter(|call| call.is_sale()).collect();
    let [sale] = sales[..] else { return None };
    let layout = Layout::of(sale)?;

    let check = || {
        let unknown_form = || {
            mismatch(format!(
                "{} has accounts or arguments of an unknown form",
                layout.name
            ))
        };
        let wallet = *sale.accounts.first().ok_or_else(unknown_form)?;
        let intent = Intent {
            operation: layout.operation,
            mint: layout.account(sale, Role::Card).ok_or_else(unknown_form)?,
            party: None,
            price_usdc: layout.price_in(sale).ok_or_else(unknown_form)?,
        };
        let trade = Inspection {
            outline: &outline,
            wallet,
            intent: &intent,
            limits,
        }
        .run()?;
        for call in transaction.inner_calls() {
            inner::check(&InnerCall::Raw(call), wallet, &trade)?;
        }
        Ok(trade)
    };
    Some(check())
}
