//! How the installation is doing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::Halt;
use telemetry::Statuses;
use trader::Mode;

use crate::{Control, Result, doctor};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusQuery {
    /// Also run the checks of `slabscout doctor`, which call each service and take up to 20
    /// seconds.
    pub deep: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct RuntimeStatus {
    pub mode: Mode,
    /// Null unless trading is halted.
    pub halt: Option<Halt>,
    /// The health of each source of market data, by name.
    pub sources: Statuses,
    /// The health of slabscout's own parts, by name.
    pub parts: Statuses,
    pub channels: Vec<ChannelBacklog>,
    /// How many events the rules have yet to read. Null if the log cannot say.
    pub unread_events: Option<i64>,
    /// Whether a signer is set up.
    pub signer: &'static str,
    /// What `slabscout doctor` finds. Null without `deep`, and without a configuration file.
    pub checks: Option<Vec<doctor::Finding>>,
}

#[derive(Serialize, JsonSchema)]
pub struct ChannelBacklog {
    pub id: String,
    /// Why it is failing, if it is.
    pub failure: Option<String>,
    /// How many alerts wait for it.
    pub waiting: i64,
}

impl Control {
    pub async fn runtime_status(&self, query: StatusQuery) -> Result<RuntimeStatus> {
        let mut channels = Vec::new();
        for channel in self.list_channels().await? {
            channels.push(ChannelBacklog {
                id: channel.id,
                failure: channel.failure,
                waiting: channel.waiting,
            });
        }
        let overview = self.installation.overview().await;
        let checks = if query.deep == Some(true) && self.can_run_doctor {
            Some(self.run_doctor().await?)
        } else {
            None
        };
        Ok(RuntimeStatus {
            mode: self.trading_mode(),
            halt: self.halt_in_force().await?,
            sources: overview.sources,
            parts: overview.parts,
            channels,
            unread_events: self.count_unread_events().await.ok(),
            signer: self.signer_note(),
            checks,
        })
    }

    async fn run_doctor(&self) -> Result<Vec<doctor::Finding>> {
        let _permit = self.begin_heavy_work()?;
        let rules = self.rules.in_force().await?;
        let http = self.http().await?;
        Ok(doctor::run(&self.setup, &rules, http).await)
    }

    async fn count_unread_events(&self) -> Result<i64> {
        let bus = self.bus().await?;
        let positions = bus::positions(&*bus, &self.store).await?;
        Ok(positions
            .iter()
            .map(|position| (position.end - position.read).max(0))
            .sum())
    }
}
