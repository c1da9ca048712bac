//! Why the signer says no.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{why}")]
pub struct Refusal {
    pub kind: RefusalKind,
    pub why: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RefusalKind {
    /// The wallet's owner does not allow it.
    Mandate,
    NeedsApproval,
    /// The bytes do something other than the intent.
    Mismatch,
    StaleBlockhash,
    WouldFail,
    /// The signer or its node cannot answer now.
    Unavailable,
}

impl RefusalKind {
    pub const ALL: [Self; RefusalKind::VARIANTS.len()] =
        *Self::VARIANTS.first_chunk().expect("the lengths are equal");

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Refusal {
    pub(crate) fn new(kind: RefusalKind, why: impl Into<String>) -> Self {
        Self {
            kind,
            why: why.into(),
        }
    }
}

impl From<venues::VenueError> for Refusal {
    fn from(error: venues::VenueError) -> Self {
        unavailable(error.to_string())
    }
}

pub(crate) fn forbidden(why: impl Into<String>) -> Refusal {
    Refusal::new(RefusalKind::Mandate, why)
}

pub(crate) fn mismatch(why: impl Into<String>) -> Refusal {
    Refusal::new(RefusalKind::Mismatch, why)
}

pub(crate) fn unavailable(why: impl Into<String>) -> Refusal {
    Refusal::new(RefusalKind::Unavailable, why)
}

/// Refuses the transaction as a mismatch unless the condition holds.
macro_rules! require {
    ($condition:expr, $($why:tt)+) => {
        if !$condition {
            return Err($crate::refusal::mismatch(format!($($why)+)));
        }
    };
}
pub(crate) use require;
