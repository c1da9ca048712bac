//! What each of GrailSwap's errors, and each state of a trade, calls for. The trader acts on this
//! one table, and agents are told the same.

use market::TradeState;
use serde::Serialize;
use venues::VenueError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// It may or may not have happened. Repeat it with the same key or the same bytes, and nothing
    /// else.
    Retry,
    /// Nothing was built, and an earlier attempt stands in the way.
    Blocked,
    /// Someone else was quicker, or the terms changed. It is no failure.
    Lost,
    /// A limit or a rule of the venue said no.
    Declined,
    /// Something is wrong, and enough of these halt trading.
    Failed,
    /// The two sides disagree on what was signed. Trading halts.
    Mismatch,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Advice {
    pub class: Class,
    pub what_to_do: &'static str,
}

const TABLE: &[(Class, &str, &str)] = &[
    (
        Class::Retry,
        "Wait, then repeat the same request.",
        "rate_limited rpc_retry_required unavailable audit_unavailable maintenance \
         list_unavailable crypt_check_failed",
    ),
    (
        Class::Retry,
        "The first request is still running. Wait, and ask about the same attempt.",
        "attempt_busy idempotency_in_flight pending list_pending",
    ),
    (
        Class::Retry,
        "It may have landed. Check the attempt and the chain, and resubmit only the same bytes. \
         Never build a replacement.",
        "payment_uncertain relay_failed",
    ),
    (
        Class::Blocked,
        "An earlier attempt is still open. Reading the budget makes GrailSwap settle it. Then use \
         a new key.",
        "purchase_open list_open attempt_conflict",
    ),
    (
        Class::Lost,
        "The listing is gone or has changed. Look at the card again.",
        "listing_gone listing_changed listing_price_changed price_mismatch price_above_max \
         slippage_exceeded already_sold already_owned",
    ),
    (
        Class::Lost,
        "The bid is gone, lower or unfunded. Keep the card.",
        "offer_gone offer_expired offer_expiring offer_changed offer_underfunded price_below_min",
    ),
    (
        Class::Lost,
        "The signing window has passed. If anything was signed, check the chain before starting \
         again.",
        "attempt_expired expired",
    ),
    (
        Class::Declined,
        "GrailSwap's cap does not cover it. See `slabscout key budget`.",
        "per_tx_cap daily_cap account_daily_cap",
    ),
    (
        Class::Declined,
        "GrailSwap will not trade this card now.",
        "stale_value listing_unsupported list_ineligible crypt_listed not_owner asset_unavailable \
         asset_committed too_many_offers",
    ),
    (
        Class::Declined,
        "GrailSwap has paused trading. Wait.",
        "paused trading_paused list_paused feature_unavailable agent_api_disabled",
    ),
    (
        Class::Failed,
        "Put USDC or SOL in the wallet.",
        "insufficient_funds insufficient_sol insufficient_usdc cc_no_usdc_account",
    ),
    (
        Class::Failed,
        "The key or its account may not do this. A person must sort it out.",
        "unauthorized scope_denied attestation_required purchase_region_blocked account_suspended \
         forbidden beta_not_invited",
    ),
    (
        Class::Failed,
        "The attempt failed. Check the chain before starting again.",
        "attempt_failed cc_error invalid_expiry invalid_input invalid_body idempotency_required \
         not_found not_signable",
    ),
    (
        Class::Mismatch,
        "The bytes or the request differ from what GrailSwap holds. A person must check the \
         wallet, then run `slabscout resume`.",
        "tx_mismatch verification_failed list_verification idempotency_conflict \
         fee_payer_signature_missing expected_signed_bytes",
    ),
];

pub fn for_code(code: &str) -> Advice {
    let row = TABLE
        .iter()
        .find(|(.., codes)| codes.split(' ').any(|known| known == code));
    let (class, what_to_do) = row.map_or(
        (
            Class::Failed,
            "This code is unknown, so the trade stops. Do not retry it.",
        ),
        |(class, what, _)| (*class, *what),
    );
    Advice { class, what_to_do }
}

/// A request that got no answer, or none of GrailSwap's own, is an unknown and not a failure.
pub(crate) fn classify(error: &VenueError) -> Class {
    match (error.code(), error.status()) {
        (Some(code), _) => for_code(code).class,
        (None, Some(status))
            if status.is_client_error() && ![408, 429].contains(&status.as_u16()) =>
        {
            Class::Failed
        }
        _ => Class::Retry,
    }
}

/// Whether a new trade on the same card is safe, and what to do.
pub fn for_state(state: TradeState) -> (bool, &'static str) {
    match state {
        TradeState::Proposed => (
            false,
            "A person must approve it with `slabscout trades approve`, before it expires.",
        ),
        TradeState::Intent | TradeState::Built | TradeState::Signed | TradeState::Submitted => {
            (false, "The trader is working on it. Wait.")
        }
        TradeState::Unknown => (
            false,
            "It may have landed. The trader checks the chain and resubmits only the same bytes. \
             Never start a replacement.",
        ),
        TradeState::Confirmed | TradeState::Paper => (false, "It is done."),
        TradeState::Skipped | TradeState::Failed | TradeState::Expired => (
            true,
            "No card or USDC moved. Read its `detail` and the card's book before trying again.",
        ),
    }
}
