//! The settings for Collector Crypt.

use std::{num::NonZeroU16, time::Duration};

use net::{Endpoint, settings::duration};
use serde::Deserialize;

/// The `[collectorcrypt]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub url: Endpoint,
    pub enabled: bool,
    /// The pause between two pages. CC's edge answers 403 to faster crawls.
    #[serde(deserialize_with = "duration")]
    pub page_interval: Duration,
    pub page_size: NonZeroU16,
    /// How often the whole listed book is read again, to find removals and new insured values.
    #[serde(deserialize_with = "duration")]
    pub refresh_interval: Duration,
    /// How often the cards of the user's wallets are read again.
    #[serde(deserialize_with = "duration")]
    pub holdings_interval: Duration,
    /// The rest between two crawls of the whole catalogue.
    #[serde(deserialize_with = "duration")]
    pub catalogue_interval: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            url: Endpoint::builtin("https://api.collectorcrypt.com"),
            enabled: true,
            page_interval: Duration::from_secs(5),
            page_size: const { NonZeroU16::new(1000).expect("not zero") },
            refresh_interval: Duration::from_mins(15),
            holdings_interval: Duration::from_mins(2),
            catalogue_interval: Duration::from_hours(12),
        }
    }
}

impl Settings {
    /// The first key that makes no sense, and why.
    pub fn validate(&self) -> Option<(&'static str, &'static str)> {
        if self.page_size.get() > 1000 {
            return Some((
                "page_size",
                "Collector Crypt serves at most 1000 rows a page",
            ));
        }
        None
    }
}
