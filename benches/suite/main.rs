//! The real binary through each interface, with its peers in the same run. `scripts/bench` installs
//! those and runs it.
//!
//! Arguments name the benchmarks to run. With none, all but `soak` and `tenfold` do.

mod api;
mod backtest;
mod chain;
mod cluster;
#[path = "../../tests/it/harness/mod.rs"]
#[allow(dead_code, unused_imports, clippy::unwrap_used)]
mod harness;
mod idle;
mod market_stock;
mod matcher;
mod measure;
mod printings;
mod reload;
mod soak;
mod start;
mod usage;
mod webhook;
mod workload;

const USUAL: [&str; 11] = [
    "webhook", "chain", "start", "trade", "cluster", "matcher", "cards", "reload", "backtest",
    "api", "idle",
];

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    // Cargo adds options of its own, such as `--bench`.
    let mut names: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    if names.is_empty() {
        names = USUAL.map(String::from).into();
    }
    for name in names {
        println!("\n# {name}");
        match name.as_str() {
            "webhook" => webhook::run().await?,
            "chain" => chain::run().await?,
            "start" => start::run().await?,
            "trade" => chain::trade().await?,
            "cluster" => cluster::run().await?,
            "matcher" => matcher::run()?,
            "cards" => printings::run()?,
            "reload" => reload::run().await?,
            "backtest" => backtest::run().await?,
            "api" => api::run().await?,
            "idle" => idle::run(1).await?,
            "tenfold" => idle::run(10).await?,
            "soak" => soak::run().await?,
            _ => anyhow::bail!(
                "there is no benchmark {name}: choose among {}, tenfold and soak",
                USUAL.join(", ")
            ),
        }
    }
    Ok(())
}
