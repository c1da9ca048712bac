//! `mcp`: serving the tools to a local agent.

use api::Level;
use clap::Args;
use control::{Control, Mode};

use crate::{config::ConfigFiles, terminal::print_table};

#[derive(Args)]
pub struct Mcp {
    /// List the tools that would be served, and exit
    #[arg(long)]
    plan: bool,
    /// Serve no tool that changes anything
    #[arg(long)]
    read_only: bool,
}

impl Mcp {
    pub async fn execute(self, sources: ConfigFiles) -> anyhow::Result<()> {
        let setup = sources.config()?.setup();
        let level = if self.read_only {
            Level::View
        } else {
            Level::Operate
        };
        if self.plan {
            print_plan(level, setup.trading.mode)?;
            return Ok(());
        }
        let store = setup.required_store().await?;
        let has_config_file = sources.config.is_some();
        let control = Control::new(setup, store).with_doctor(has_config_file);
        api::serve_stdio(control, level)
            .await
            .map_err(anyhow::Error::msg)
    }
}

fn print_plan(level: Level, mode: Mode) -> std::io::Result<()> {
    let mut rows = Vec::new();
    for (module, tool) in api::tools(level, mode) {
        rows.push(vec![
            module.id.into(),
            tool.name.into(),
            tool.policy(),
            tool.description.into(),
        ]);
    }
    print_table(&["module", "id", "policy", "description"], rows)
}
