use clap::Args;
use notifier::ConsoleStyle;

use crate::{RuleFiles, config::Sources, pipeline::Pipeline};

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub rules: RuleFiles,
    /// Have console channels print one JSON alert per line
    #[arg(long)]
    json: bool,
}

impl Run {
    pub async fn execute(&self, sources: Sources) -> anyhow::Result<()> {
        let loaded = super::init::load_for_running(&sources)?;
        let console = ConsoleStyle { json: self.json, simulated: false };
        Pipeline::prepare(sources, loaded, venues::http::client()?).await?.run(console, std::future::pending()).await
    }
}
