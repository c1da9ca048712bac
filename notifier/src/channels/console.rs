//! Prints alerts on standard output.

use std::io::Write;

use async_trait::async_trait;
use store::Delivery;

use super::{Channel, SendError};
use crate::render;

#[derive(Clone, Copy, Default)]
pub struct ConsoleStyle {
    pub json: bool,
    /// Marks each alert as coming from the sandbox.
    pub simulated: bool,
}

#[async_trait]
impl Channel for ConsoleStyle {
    async fn send(&self, delivery: &Delivery) -> Result<(), SendError> {
        let failed =
            |cause: &dyn std::fmt::Display| SendError::passing(format!("cannot print: {cause}"));
        let text = match self.json {
            true => render::json_line(&delivery.body),
            false => render::block(
                &serde_json::from_str(&delivery.body).map_err(|cause| failed(&cause))?,
                self.simulated,
            ),
        };
        // A full pipe blocks the write, and must not block the other channels with it.
        let written =
            tokio::task::spawn_blocking(move || writeln!(anstream::stdout().lock(), "{text}"))
                .await;
        written
            .map_err(|cause| failed(&cause))?
            .map_err(|cause| failed(&cause))
    }

    fn concurrency(&self) -> usize {
        1
    }
}
