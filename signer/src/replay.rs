//! Runs the signer's checks on a trade that someone else has made, to see whether ours would pass.

use market::Intent;
use venues::solana::{
    InnerCall,
    instructions::{Call, Transaction},
    layouts::{Layout, Role},
};

use crate::{
    Inspected, Limits, Refusal, inner, inspect::Inspection, refusal::mismatch, wire::Outline,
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
    let layout = sale.layout()?;
    Some(check(transaction, &outline, sale, layout, limits))
}

fn check(
    transaction: &Transaction,
    outline: &Outline,
    sale: &Call,
    layout: &Layout,
    limits: &Limits,
) -> Result<Inspected, Refusal> {
    let name = layout.name;
    let unknown_form = || {
        mismatch(format!(
            "{name} has accounts or arguments of an unknown form"
        ))
    };
    let wallet = *sale.accounts.first().ok_or_else(unknown_form)?;
    let intent = Intent {
        operation: layout.operation,
        mint: layout
            .account(&sale.accounts, Role::Card)
            .ok_or_else(unknown_form)?,
        party: None,
        price_usdc: layout.price_in(&sale.data).ok_or_else(unknown_form)?,
    };
    let inspection = Inspection {
        outline,
        wallet,
        intent: &intent,
        limits,
    };
    let trade = inspection.run()?;
    for call in transaction.inner_calls() {
        inner::check(&InnerCall::Raw(call), wallet, &trade)?;
    }
    Ok(trade)
}
