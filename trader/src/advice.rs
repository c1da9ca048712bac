//! What each of GrailSwap's errors, and each state of a trade, calls for. The trader acts on this
//! one table, and agents are told the same.

use market::TradeState;
use schemars::JsonSchema;
use serde::Serialize;
use venues::VenueError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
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

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Advice {
    pub class: Class,
    pub what_to_do: &'static str,
}

struct Row {
    class: Class,
    what_to_do: &'static str,
    codes: &'static [&'static str],
}

const TABLE: &[Row] = &[
    Row {
        class: Class::Retry,
        what_to_do: "Wait, then repeat the same request.",
        codes: &[
            "rate_limited",
            "rpc_retry_required",
            "unavailable",
            "audit_unavailable",
            "maintenance",
            "list_unavailable",
            "crypt_check_failed",
        ],
    },
    Row {
        class: Class::Retry,
        what_to_do: "The first request is still running. Wait, and ask about the same attempt.",
        codes: &[
            "attempt_busy",
            "idempotency_in_flight",
            "pending",
            "list_pending",
        ],
    },
    Row {
        class: Class::Retry,
        what_to_do: "It may have landed. Check the attempt and the chain, and resubmit only the \
                     same bytes. Never build a replacement.",
        codes: &["payment_uncertain", "relay_failed"],
    },
    Row {
        class: Class::Blocked,
        what_to_do: "An earlier attempt is still open. Reading the budget makes GrailSwap settle \
                     it. Then use a new key.",
        codes: &["purchase_open", "list_open", "attempt_conflict"],
    },
    Row {
        class: Class::Lost,
        what_to_do: "The listing is gone or has changed. Look at the card again.",
        codes: &[
            "listing_gone",
            "listing_changed",
            "listing_price_changed",
            "price_mismatch",
            "price_above_max",
            "slippage_exceeded",
            "already_sold",
            "already_owned",
        ],
    },
    Row {
        class: Class::Lost,
        what_to_do: "The bid is gone, lower or unfunded. Keep the card.",
        codes: &[
            "offer_gone",
            "offer_expired",
            "offer_expiring",
            "offer_changed",
            "offer_underfunded",
            "price_below_min",
        ],
    },
    Row {
        class: Class::Lost,
        what_to_do: "The signing window has passed. If anything was signed, check the chain \
                     before starting again.",
        codes: &["attempt_expired", "expired"],
    },
    Row {
        class: Class::Declined,
        what_to_do: "GrailSwap's cap does not cover it. See `slabscout key budget`.",
        codes: &["per_tx_cap", "daily_cap", "account_daily_cap"],
    },
    Row {
        class: Class::Declined,
        what_to_do: "GrailSwap will not trade this card now.",
        codes: &[
            "stale_value",
            "listing_unsupported",
            "list_ineligible",
            "crypt_listed",
            "not_owner",
            "asset_unavailable",
            "asset_committed",
            "too_many_offers",
        ],
    },
    Row {
        class: Class::Declined,
        what_to_do: "GrailSwap has paused trading. Wait.",
        codes: &[
            "paused",
            "trading_paused",
            "list_paused",
            "feature_unavailable",
            "agent_api_disabled",
        ],
    },
    Row {
        class: Class::Failed,
        what_to_do: "Put USDC or SOL in the wallet.",
        codes: &[
            "insufficient_funds",
            "insufficient_sol",
            "insufficient_usdc",
            "cc_no_usdc_account",
        ],
    },
    Row {
        class: Class::Failed,
        what_to_do: "The key or its account may not do this. A person must sort it out.",
        codes: &[
            "unauthorized",
            "scope_denied",
            "attestation_required",
            "purchase_region_blocked",
            "account_suspended",
            "forbidden",
            "beta_not_invited",
        ],
    },
    Row {
        class: Class::Failed,
        what_to_do: "The attempt failed. Check the chain before starting again.",
        codes: &[
            "attempt_failed",
            "cc_error",
            "invalid_expiry",
            "invalid_input",
            "invalid_body",
            "idempotency_required",
            "not_found",
            "not_signable",
        ],
    },
    Row {
        class: Class::Mismatch,
        what_to_do: "The bytes or the request differ from what GrailSwap holds. A person must \
                     check the wallet, then run `slabscout resume`.",
        codes: &[
            "tx_mismatch",
            "verification_failed",
            "list_verification",
            "idempotency_conflict",
            "fee_payer_signature_missing",
            "expected_signed_bytes",
        ],
    },
];

pub fn for_code(code: &str) -> Advice {
    match TABLE.iter().find(|row| row.codes.contains(&code)) {
        Some(row) => Advice {
            class: row.class,
            what_to_do: row.what_to_do,
        },
        None => Advice {
            class: Class::Failed,
            what_to_do: "This code is unknown, so the trade stops. Do not retry it.",
        },
    }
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
