//! Tells health and the rules whether the chain is being followed, and stores how far.

use std::time::Duration;

use market::Event;
use tokio::time::{sleep, timeout};

use super::Follower;
use crate::Result;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const SAVE_EVERY: Duration = Duration::from_secs(2);

/// How far the present session has come.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Link {
    Connecting,
    Broken(String),
    /// New listings arrive, but the book has a gap until a snapshot is in.
    Subscribed,
    /// Likewise, after a snapshot that proved wrong.
    Incomplete(String),
    Loaded,
}

impl Follower {
    pub(super) async fn report_status(&self) -> Result<()> {
        let mut changes = self.link.subscribe();
        let mut told = None;
        loop {
            let link = changes.borrow_and_update().clone();
            let trouble = match &link {
                Link::Broken(cause) | Link::Incomplete(cause) => Some(cause.clone()),
                // A live socket is not enough: without calls, no flip can be checked and no sale is
                // seen.
                _ => self.chain.node.outage().or_else(|| self.closures.trouble()),
            };
            let healthy = link == Link::Loaded && trouble.is_none();
            let connected = !matches!(link, Link::Connecting | Link::Broken(_));
            let event = Event::Chain { healthy, connected };
            if told.as_ref() != Some(&event) {
                self.chain.publisher.deliver(event.clone()).await?;
                told = Some(event);
            }
            if let Some(cause) = trouble {
                self.chain.health.failed(&cause);
            } else if healthy {
                self.chain.health.succeeded();
            }
            let _ = timeout(LOOK_EVERY, changes.changed()).await;
        }
    }

    pub(super) async fn keep_progress(&self) -> Result<()> {
        let mut saved = self.mirror().progress;
        loop {
            sleep(SAVE_EVERY).await;
            let progress = self.mirror().progress;
            if progress != saved && *self.link.borrow() == Link::Loaded {
                self.chain
                    .publisher
                    .store
                    .save_chain_progress(progress)
                    .await?;
                saved = progress;
            }
        }
    }
}
