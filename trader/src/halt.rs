//! The switch that stops all trading.

use market::{Alert, AlertKind, time::Timestamp};
use serde::{Deserialize, Serialize};
use store::RoutedAlert;

use crate::{TradeService, service::Result};

const HALT: &str = "trading:halt";
const FAILURES: &str = "trading:failures";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Halt {
    pub reason: String,
    pub at: Timestamp,
}

impl TradeService {
    pub async fn halted(&self) -> Result<Option<Halt>> {
        Ok(self.store.checkpoint(HALT).await?)
    }

    /// It holds for every replica and restart, until a person resumes. The first reason stays.
    pub async fn halt(&self, reason: &str) -> Result<Halt> {
        if let Some(halt) = self.halted().await? {
            return Ok(halt);
        }
        let halt = Halt {
            reason: market::text::excerpt(reason, 500),
            at: Timestamp::now(),
        };
        let alert = Alert::notice(
            AlertKind::TradeHalted,
            &halt.at.to_string(),
            format!("{}. `slabscout resume` starts trading again", halt.reason),
        );
        self.store
            .save_and_raise(
                HALT,
                &halt,
                &[RoutedAlert {
                    alert,
                    channels: self.routes.to(None),
                }],
            )
            .await?;
        Ok(halt)
    }

    pub async fn resume(&self) -> Result<()> {
        self.store.save_checkpoint(FAILURES, &0).await?;
        Ok(self.store.save_checkpoint(HALT, &()).await?)
    }

    /// Counts failures in a row, and halts on too many.
    pub(crate) async fn count(&self, failure: Option<&str>) -> Result<()> {
        let tally = |count: &mut u32| {
            *count = if failure.is_some() { *count + 1 } else { 0 };
            *count
        };
        let count = self.store.update_checkpoint(FAILURES, tally).await?;
        if let Some(last) = failure.filter(|_| count >= self.settings.halt_after_failures) {
            self.halt(&format!("{count} trades failed in a row. The last: {last}"))
                .await?;
        }
        Ok(())
    }
}
