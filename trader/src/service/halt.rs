//! The switch that stops all trading.

use market::{Alert, AlertKind, time::Timestamp};
use store::{Halt, RoutedAlert};

use super::TradeService;
use crate::error::Result;

impl TradeService {
    pub async fn halted(&self) -> Result<Option<Halt>> {
        Ok(self.store.halt().await?)
    }

    /// It holds for every replica and restart, until a person resumes. The first reason stays.
    pub async fn halt(&self, reason: &str) -> Result<Halt> {
        let halt = Halt {
            reason: market::text::excerpt(reason, 500),
            at: Timestamp::now(),
        };
        let message = format!("{}. `slabscout resume` starts trading again", halt.reason);
        let notice = RoutedAlert {
            alert: Alert::notice(AlertKind::TradeHalted, &halt.at.to_string(), message),
            channels: self.routing.to(None),
        };
        Ok(self.store.begin_halt(&halt, &[notice]).await?)
    }

    pub async fn resume(&self) -> Result<()> {
        Ok(self.store.resume().await?)
    }

    /// Counts failures in a row, and halts on too many.
    pub(crate) async fn count_failure(&self, why: &str) -> Result<()> {
        let count = self.store.count_failed_trade().await?;
        if count >= self.settings.halt_after_failures {
            self.halt(&format!("{count} trades failed in a row. The last: {why}"))
                .await?;
        }
        Ok(())
    }
}
