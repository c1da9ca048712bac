//! What the workers of one process have in common.

use std::sync::Arc;

use bus::Bus;
use control::{Control, Setup};
use health::Installation;
use ingest::EventPublisher;
use rules::RuleSetCache;
use store::{Leases, Store};
use tokio::runtime::Handle;
use venues::solana::Node;

use crate::config::Config;

pub struct Shared {
    pub config: Config,
    pub setup: Setup,
    pub store: Store,
    pub bus: Arc<dyn Bus>,
    pub http: reqwest::Client,
    pub node: Node,
    pub publisher: EventPublisher,
    pub rule_sets: RuleSetCache,
    pub control: Control,
    pub installation: Installation,
    pub leases: Leases,
    pub fast_lane: Handle,
}

impl Shared {
    /// A worker that can be started again and again.
    pub fn task<Work, Start: Fn(Arc<Self>) -> Work>(
        self: &Arc<Self>,
        start: Start,
    ) -> impl Fn() -> Work + use<Work, Start> {
        let shared = self.clone();
        move || start(shared.clone())
    }
}
