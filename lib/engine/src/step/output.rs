//! What goes into a step, and what comes out.

use std::{sync::Arc, time::Duration};

use market::{Address, Alert, Discard, Event, Reread, Sale, Source, Usdc, time::Timestamp};

use crate::RuleSet;

pub enum Input {
    Event(Event),
    /// [`Event::Rules`], with the set that it names.
    Rules {
        id: String,
        version: i64,
        rules: Arc<RuleSet>,
    },
}

impl<T: Into<Event>> From<T> for Input {
    fn from(event: T) -> Self {
        Self::Event(event.into())
    }
}

/// What steps have produced. The caller empties it.
#[derive(Default)]
pub struct Output {
    pub alerts: Vec<Alert>,
    /// Each is answered, in time, by a [`market::Change::Reread`]. One that is lost is asked
    /// again.
    pub requests: Vec<Reread>,
    pub sales: Vec<(Address, Timestamp, Sale)>,
    pub prices: Vec<(Address, Timestamp, Usdc)>,
    /// The cards whose state may have changed, with repeats.
    pub touched: Vec<Address>,
    pub context_changed: bool,
    pub discarded: Vec<Discard>,
    /// For each new ask, the source that was first to show it.
    pub first_seen: Vec<Source>,
    /// A source, and how long after it another showed the same ask.
    pub leads: Vec<(Source, Duration)>,
}
