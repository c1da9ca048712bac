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

    /// The limit, and what is left of it.
    pub fn quota(&self) -> (usize, usize) {
        let used = self
            .calls
            .iter()
            .filter(|call| call.elapsed() < self.window)
            .count();
        (self.most, self.most.saturating_sub(used))
    }

    /// Counts a call, or gives the whole seconds until one is allowed.
    pub fn admit(&mut self) -> Result<(), u64> {
        self.calls.retain(|call| call.elapsed() < self.window);
        match self.calls.front().filter(|_| self.calls.len() >= self.most) {
            Some(oldest) => Err(self.window.saturating_sub(oldest.elapsed()).as_secs() + 1),
            None => {
                self.calls.push_back(Instant::now());
                Ok(())
            }
        }
    }
}
