//! Lets work start on something while it is still being written.

use tokio::sync::watch;

/// A write that may not have landed yet.
#[derive(Clone, Debug)]
pub struct PendingWrite(watch::Receiver<bool>);

/// The writer's side. Dropping it unconfirmed says that the write has failed.
#[derive(Default)]
pub struct Confirmation(watch::Sender<bool>);

impl Confirmation {
    pub fn pending(&self) -> PendingWrite {
        PendingWrite(self.0.subscribe())
    }

    pub fn confirm(&self) {
        self.0.send_replace(true);
    }
}

impl PendingWrite {
    /// Whether it landed, if that is known yet.
    pub fn outcome(&self) -> Option<bool> {
        // In this order, or a write that lands between the two would pass for a failure.
        let is_over = self.0.has_changed().is_err();
        let landed = *self.0.borrow();
        if landed || is_over {
            Some(landed)
        } else {
            None
        }
    }

    pub async fn landed(mut self) -> bool {
        self.0.wait_for(|landed| *landed).await.is_ok()
    }
}
