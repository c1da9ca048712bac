//! The `[trading]` section of the configuration.

use std::{path::PathBuf, time::Duration};

use market::{Address, Percent};
use net::settings::duration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum Mode {
    Paper,
    Approve,
    Auto,
}

impl TryFrom<String> for Mode {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        market::text::choose(
            &name,
            &[
                (Self::Paper, "paper"),
                (Self::Approve, "approve"),
                (Self::Auto, "auto"),
            ],
        )
    }
}

/// The `[trading]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub mode: Mode,
    pub signer_socket: Option<PathBuf>,
    #[serde(deserialize_with = "duration")]
    pub approval_expiry: Duration,
    /// Nothing is built or signed later than this after the event, or after its approval.
    #[serde(deserialize_with = "duration")]
    pub max_event_age: Duration,
    /// A value that was checked longer ago is read again before a build.
    #[serde(deserialize_with = "duration")]
    pub max_value_age: Duration,
    /// An ask below this share of the insured value is more likely a wrong value than a gift.
    pub approve_below_pct: Percent,
    /// A flip runs unattended only at or below this share of the insured value.
    pub keep_at_pct: Percent,
    pub min_sale_pct_of_insured: Percent,
    pub min_sale_pct_of_cost: Percent,
    /// Cards that may be sold although we did not buy them.
    pub sellable: Vec<Address>,
    pub halt_after_failures: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            mode: Mode::Paper,
            signer_socket: None,
            approval_expiry: Duration::from_mins(10),
            max_event_age: Duration::from_secs(60),
            max_value_age: Duration::from_mins(30),
            approve_below_pct: Percent::whole(30),
            keep_at_pct: Percent::whole(80),
            min_sale_pct_of_insured: Percent::whole(75),
            min_sale_pct_of_cost: Percent::whole(100),
            sellable: Vec::new(),
            halt_after_failures: 3,
        }
    }
}

impl Settings {
    /// The first key that makes no sense beside the others, and why.
    pub fn validate(&self, has_api_key: bool) -> Option<(&'static str, &'static str)> {
        if self.halt_after_failures == 0 {
            return Some(("halt_after_failures", "it must be above zero"));
        }
        if self.mode == Mode::Paper {
            return None;
        }
        if self.signer_socket.is_none() {
            return Some(("mode", "real trades need `signer_socket`"));
        }
        if !has_api_key {
            return Some(("mode", "real trades need `api_key` under [grailswap]"));
        }
        None
    }
}
