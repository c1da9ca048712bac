//! The admin's approvals of trades above the mandate's threshold. Each covers one signature.

use std::time::{Duration, Instant};

use market::{
    Intent, Operation,
    time::{self, Timestamp},
};

const APPROVAL_LIFE: Duration = Duration::from_mins(15);

#[derive(Default)]
pub(crate) struct Approvals(Vec<Approval>);

struct Approval {
    intent: Intent,
    granted_at: Timestamp,
    granted_instant: Instant,
}

impl Approvals {
    /// Replaces an earlier approval of the same operation on the same card.
    pub fn grant(&mut self, intent: Intent) {
        self.0
            .retain(|approval| approval.is_fresh() && !approval.is_about(&intent));
        self.0.push(Approval {
            intent,
            granted_at: Timestamp::now(),
            granted_instant: Instant::now(),
        });
    }

    pub fn cover(&self, intent: &Intent) -> bool {
        self.0.iter().any(|approval| approval.covers(intent))
    }

    /// Removes the approval that covers `intent`, if there is one.
    pub fn use_up(&mut self, intent: &Intent) {
        if let Some(used) = self.0.iter().position(|approval| approval.covers(intent)) {
            self.0.remove(used);
        }
    }
}

impl Approval {
    fn covers(&self, intent: &Intent) -> bool {
        let is_price_approved = match intent.operation {
            Operation::Buy => intent.price_usdc <= self.intent.price_usdc,
            Operation::AcceptBid | Operation::Unlist => intent.price_usdc >= self.intent.price_usdc,
        };
        self.is_about(intent) && self.is_fresh() && is_price_approved
    }

    fn is_about(&self, intent: &Intent) -> bool {
        self.intent.operation == intent.operation && self.intent.mint == intent.mint
    }

    /// By both clocks: one can be set back, and the other stops while the machine sleeps.
    fn is_fresh(&self) -> bool {
        time::between(self.granted_at, Timestamp::now()) < APPROVAL_LIFE
            && self.granted_instant.elapsed() < APPROVAL_LIFE
    }
}
