use clap::Args;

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
        let (config, level) = (
            sources.config()?,
            if self.read_only {
                api::Level::View
            } else {
                api::Level::Operate
            },
        );
        if self.plan {
            let row = |(module, tool): (&api::Module, &api::Operation)| {
                vec![
                    module.id.into(),
                    tool.name.into(),
                    tool.policy(),
                    tool.description.into(),
                ]
            };
            return Ok(print_table(
                &["module", "id", "policy", "description"],
                api::tools(level, config.trading.mode).map(row),
            )?);
        }
        let store = config.required_store().await?;
        let bus = config.open_bus(&store).await?;
        let service = config.service(
            &sources,
            config.installation(&store),
            bus,
            net::http::client()?,
        );
        api::serve_stdio(service, level)
            .await
            .map_err(anyhow::Error::msg)
    }
}
