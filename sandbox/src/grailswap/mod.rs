//! What GrailSwap remembers: its event feed, the key's budgets, proposals, webhooks and attempts.

mod attempts;
mod error;
mod selection;
mod webhooks;

use std::{collections::VecDeque, time::Instant};

pub(crate) use attempts::{Attempt, AttemptStatus, Attempts, Build, KeyedRequest};
pub(crate) use error::{ApiError, INVALID_INPUT, NOT_FOUND, conflict};
pub(crate) use selection::Selection;
use serde_json::Value;
pub(crate) use webhooks::{Webhook, Webhooks};

use crate::{Options, limit::Limit};

/// An offer of cards for cards, as the inbox shows it.
pub(crate) struct Proposal {
    pub made: Instant,
    pub row: Value,
}

pub(crate) struct Venue {
    pub feed: VecDeque<Value>,
    /// The position of the oldest event that is kept.
    pub first: usize,
    retention: usize,
    pub reads: Limit,
    pub writes: Limit,
    pub public_reads: Limit,
    pub proposals: Vec<Proposal>,
    pub webhooks: Webhooks,
}

impl Venue {
    pub fn new(options: &Options) -> Self {
        Self {
            feed: VecDeque::new(),
            first: 0,
            writes: Limit::per_minute(options.grailswap_reads),
            retention: options.feed_retention,
            reads: Limit::per_minute(options.grailswap_reads),
            public_reads: Limit::per_minute(60),
            proposals: Vec::new(),
            webhooks: Webhooks::default(),
        }
    }

    /// The position that the next event will have.
    pub fn end(&self) -> usize {
        self.first + self.feed.len()
    }

    pub fn publish(&mut self, mut event: Value) {
        event["id"] = format!("00000000-0000-4000-8000-{:012}", self.end()).into();
        self.webhooks.fan_out(&event);
        self.feed.push_back(event);
        if self.feed.len() > self.retention {
            self.feed.pop_front();
            self.first += 1;
        }
    }
}
