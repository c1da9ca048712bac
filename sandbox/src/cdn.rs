//! What the CDN in front of Collector Crypt's API remembers.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use axum::http::Uri;
use serde_json::Value;

use crate::{Options, limit::Limit};

pub(crate) struct Cdn {
    pub cache: HashMap<Uri, CachedPage>,
    pub cache_life: Duration,
    pub pages: Limit,
}

#[derive(Clone)]
pub(crate) struct CachedPage {
    pub made: Instant,
    pub body: Value,
}

impl Cdn {
    pub fn new(options: &Options) -> Self {
        Self {
            cache: HashMap::new(),
            cache_life: options.cache_life,
            pages: Limit::new(1, options.page_gap),
        }
    }
}
