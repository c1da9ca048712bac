//! A rate limit, as a server enforces it.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

/// A server's sliding window.
pub(crate) struct Limit {
    calls: VecDeque<Instant>,
    most: usize,
    window: Duration,
}

pub(crate) struct Quota {
    pub limit: usize,
    pub remaining: usize,
}

impl Limit {
    pub fn new(most: usize, window: Duration) -> Self {
        Self {
            calls: VecDeque::new(),
            most,
            window,
        }
    }

    pub fn per_minute(most: usize) -> Self {
        Self::new(most, Duration::from_secs(60))
    }

    pub fn quota(&self) -> Quota {
        let used = self
            .calls
            .iter()
            .filter(|call| call.elapsed() < self.window)
            .count();
        Quota {
            limit: self.most,
            remaining: self.most.saturating_sub(used),
        }
    }

    /// Counts a call, or gives the whole seconds until one is allowed.
    pub fn admit(&mut self) -> Result<(), u64> {
        self.calls.retain(|call| call.elapsed() < self.window);
        if self.calls.len() >= self.most
            && let Some(oldest) = self.calls.front()
        {
            let wait = self.window.saturating_sub(oldest.elapsed());
            return Err(wait.as_secs() + 1);
        }
        self.calls.push_back(Instant::now());
        Ok(())
    }
}
