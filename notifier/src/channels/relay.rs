//! Puts each alert on the bus's `alerts` topic, for readers outside slabscout.

use std::sync::Arc;

use async_trait::async_trait;
use bus::{Bus, Outlet};
use store::Delivery;

use super::{Channel, SendError};

pub struct Relay(pub Arc<dyn Bus>);

impl Relay {
    /// No configured channel may take it.
    pub const ID: &str = "kafka";
}

#[async_trait]
impl Channel for Relay {
    async fn send(&self, delivery: &Delivery) -> Result<(), SendError> {
        let relayed = self
            .0
            .relay(Outlet::Alerts, &delivery.alert_id, &delivery.body)
            .await;
        relayed.map_err(SendError::passing)
    }

    fn concurrency(&self) -> usize {
        64
    }
}
