//! The key's attempts to trade, with their holds on its caps.

use std::collections::HashMap;

use axum::http::StatusCode;
use serde::Serialize;
use serde_json::Value;
use solana_instruction::Instruction;
use solana_transaction::versioned::VersionedTransaction;

use super::ApiError;
use crate::{
    USD,
    chain::{Ledger, builder::Deal},
};

pub(crate) struct Attempts {
    /// An attempt's id is its place here.
    pub all: Vec<Attempt>,
    pub by_idempotency_key: HashMap<String, KeyedRequest>,
    pub per_trade_cap: u64,
    pub daily_cap: u64,
}

/// The first request that came with an idempotency key.
pub(crate) struct KeyedRequest {
    pub request: Value,
    /// The id of its attempt, or its refusal.
    pub outcome: Result<usize, ApiError>,
}

/// An order that has passed GrailSwap's checks.
#[derive(Clone)]
pub(crate) struct Build {
    pub deal: Deal,
    pub instructions: Vec<Instruction>,
    pub guard: Value,
}

pub(crate) struct Attempt {
    pub build: Build,
    pub amount: u64,
    pub unsigned: VersionedTransaction,
    pub last_valid_height: u64,
    pub signed: Option<String>,
    pub awaits_refresh: bool,
    pub status: AttemptStatus,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum AttemptStatus {
    Pending,
    Confirmed,
    Failed,
}

impl Attempt {
    pub fn is_pending(&self) -> bool {
        self.status == AttemptStatus::Pending
    }

    pub fn has_expired(&self, ledger: &Ledger) -> bool {
        let blockhash = self.unsigned.message.recent_blockhash();
        !ledger.is_recent(&blockhash.to_string())
    }
}

impl Default for Attempts {
    fn default() -> Self {
        Self {
            all: Vec::new(),
            by_idempotency_key: HashMap::new(),
            per_trade_cap: 500 * USD,
            daily_cap: 5_000 * USD,
        }
    }
}

impl Attempts {
    /// Every hold counts until it is settled, even one that has expired.
    pub fn used(&self) -> u64 {
        self.all
            .iter()
            .filter(|attempt| attempt.status != AttemptStatus::Failed)
            .map(|attempt| attempt.amount)
            .sum()
    }

    pub fn has_open_purchase(&self) -> bool {
        self.all
            .iter()
            .any(|attempt| attempt.is_pending() && attempt.build.deal.is_purchase())
    }

    pub fn check_caps(&self, amount: u64) -> Result<(), ApiError> {
        if amount > self.per_trade_cap {
            return Err(ApiError(StatusCode::FORBIDDEN, "per_tx_cap"));
        }
        if self.used() + amount > self.daily_cap {
            return Err(ApiError(StatusCode::FORBIDDEN, "daily_cap"));
        }
        Ok(())
    }

    /// Attempts that can no longer land let go of their holds.
    pub fn settle_holds(&mut self, ledger: &Ledger) {
        for attempt in &mut self.all {
            if attempt.is_pending() && !attempt.awaits_refresh && attempt.has_expired(ledger) {
                attempt.status = AttemptStatus::Failed;
            }
        }
    }
}
