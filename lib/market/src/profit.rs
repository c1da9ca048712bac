//! A gain or a loss.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::Usdc;

/// In millionths of a USDC. It is written like an amount, with a minus sign for a loss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "String")]
pub struct Profit(i128);

impl Profit {
    pub fn between(cost: Usdc, proceeds: Usdc) -> Self {
        Self(i128::from(proceeds.micro()) - i128::from(cost.micro()))
    }

    pub fn is_loss(self) -> bool {
        self.0 < 0
    }

    /// How much was gained or lost.
    pub fn size(self) -> Usdc {
        Usdc::from_micro(self.0.unsigned_abs().try_into().unwrap_or(u64::MAX))
    }
}

impl std::ops::AddAssign for Profit {
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.saturating_add(other.0);
    }
}

impl fmt::Display for Profit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.is_loss() { "-" } else { "" };
        write!(f, "{sign}{}", self.size())
    }
}

impl Serialize for Profit {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
