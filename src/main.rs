//! The command line, the configuration and the wiring. The work happens in the workspace's crates.

mod commands;
mod config;
mod logging;
mod pipeline;
mod terminal;

use std::{io::ErrorKind, path::PathBuf, process::ExitCode};

use clap::{Args, Parser, Subcommand};
use tracing::Level;

use crate::config::ConfigFiles;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Finds deals on graded trading cards at Collector Crypt and GrailSwap.
///
/// Try `slabscout demo`, which needs no network, and then `slabscout run`.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// The configuration [default: slabscout.toml, if it exists]
    #[arg(long, global = true, value_name = "FILE", env = "SLABSCOUT_CONFIG")]
    config: Option<PathBuf>,
    /// error, warn, info or debug
    #[arg(
        long,
        global = true,
        value_name = "LEVEL",
        env = "SLABSCOUT_LOG",
        default_value = "info"
    )]
    log: Level,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch the market and send alerts. Needs no configuration and no key
    Run(commands::run::Run),
    /// Run the pipeline against a simulated market, offline
    Demo(commands::demo::Demo),
    /// List the deals in the current book, best first
    Scan(commands::scan::Scan),
    /// List the listings that fit a collector's words, cheapest first
    Search(commands::search::Search),
    /// Say which printing each card of a saved page is
    Identify(commands::identify::Identify),
    /// Replay the stored history, or a file of GrailSwap events, through rules. Sends nothing
    Backtest(commands::backtest::Backtest),
    /// Write a commented configuration with the starter rules
    Init,
    /// Validate the configuration and the rules, and count the stored cards that fit each rule
    Check(commands::check::Check),
    /// Say why each rule does or does not match a card
    Explain(commands::explain::Explain),
    /// Show a card's ask, each bid with its funding, and the spread
    Book(commands::book::Book),
    /// Print a link to the board, with the token that it needs
    Board(commands::run::Instance),
    /// Test each configured service, and what slabscout assumes about it. It spends and posts
    /// nothing
    Doctor(commands::doctor::Doctor),
    /// Show the ledger, positions and profit, or decide on a proposed trade
    Trades(commands::trades::Trades),
    /// Buy one card, through the same guards as a rule
    Buy(commands::trades::Buy),
    /// Sell one card into its best funded bid, through the same guards as a rule
    Sell(commands::trades::Sell),
    /// Stop all trading, in every replica and across restarts
    Halt { reason: Option<String> },
    /// Start trading again after a halt
    Resume,
    /// The process that holds the wallet's key, and its tools
    #[command(subcommand)]
    Signer(commands::signer::Signer),
    /// Manage the GrailSwap key and its caps
    #[command(subcommand)]
    Key(commands::key::Key),
    /// Test channels, and see and retry what they failed to deliver
    #[command(subcommand)]
    Channel(commands::channel::Channel),
    /// Silence a rule, a card or a seller for a while
    #[command(subcommand)]
    Silence(commands::silence::Silence),
    /// Manage the webhook through which GrailSwap pushes events
    #[command(subcommand)]
    Webhook(commands::webhook::Webhook),
    /// List and replay records that could not be read
    #[command(subcommand)]
    Parked(commands::parked::Parked),
    /// Write listings, bids, sales, alerts or trades as CSV, JSON Lines or Parquet
    Export(commands::export::Export),
    /// Print a rule file for a watchlist or a collection app's export
    Import(commands::import::Import),
    /// Serve MCP on standard input and output, for an agent
    Mcp(commands::mcp::Mcp),
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
    /// Copy the SQLite database to a new file, while it is in use
    Backup { file: PathBuf },
    /// Copy an embedded installation's data into the configuration's Postgres
    MoveData(commands::move_data::MoveData),
    /// Exit with 0 if the running instance is ready. For health checks
    Ready(commands::run::Instance),
    /// Serve the demo's simulated market by itself
    Sandbox(commands::demo::ServeSandbox),
}

#[derive(Args)]
pub struct RuleFiles {
    /// Use this rule file in place of the configuration's rules. May be repeated
    #[arg(long = "rules", value_name = "FILE")]
    paths: Vec<PathBuf>,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let log_writer = logging::start(cli.log);
    let outcome = execute(cli);
    // It writes the lines that still wait, so that an error comes after them.
    drop(log_writer);
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // `slabscout scan | head` has what it wanted.
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            anstream::eprintln!("error: {}", market::text::printable(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<std::io::Error>();
    cause.is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}

fn execute(cli: Cli) -> anyhow::Result<()> {
    let config = cli.config;
    let sources = |rules: &RuleFiles| ConfigFiles::new(config.clone(), rules.paths.clone());
    let config_only = ConfigFiles::new(config.clone(), Vec::new());
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(async {
        match cli.command {
            Command::Run(run) => run.execute(sources(&run.rules)).await,
            Command::Demo(demo) => demo.execute().await,
            Command::Scan(scan) => scan.execute(sources(&scan.rules)).await,
            Command::Search(search) => search.execute(&config_only).await,
            Command::Identify(identify) => identify.execute(&config_only),
            Command::Backtest(backtest) => backtest.execute(&sources(&backtest.rules)).await,
            Command::Init => commands::init::init(config.as_deref()),
            Command::Check(check) => check.execute(&sources(&check.rules)).await,
            Command::Explain(explain) => explain.execute(sources(&explain.rules)).await,
            Command::Book(book) => book.execute(config_only.config()?).await,
            Command::MoveData(moving) => moving.execute(config_only.config()?).await,
            Command::Ready(instance) => instance.check_ready(&config_only).await,
            Command::Board(instance) => instance.print_board_link(&config_only),
            Command::Sandbox(sandbox) => sandbox.execute().await,
            Command::Trades(trades) => trades.execute(config_only.config()?).await,
            Command::Buy(buy) => buy.execute(config_only.config()?).await,
            Command::Sell(sell) => sell.execute(config_only.config()?).await,
            Command::Halt { reason } => {
                commands::trades::halt(config_only.config_without_card_words()?, reason).await
            }
            Command::Resume => commands::trades::resume(config_only.config()?).await,
            Command::Signer(signer) => signer.execute().await,
            Command::Key(key) => key.execute(config_only.config()?).await,
            Command::Channel(channel) => channel.execute(config_only.config()?).await,
            Command::Silence(silence) => silence.execute(config_only.config()?).await,
            Command::Backup { file } => {
                commands::backup::execute(config_only.config()?, &file).await
            }
            Command::Export(export) => export.execute(config_only.config()?).await,
            Command::Import(import) => import.execute(config_only.config()?).await,
            Command::Mcp(mcp) => mcp.execute(config_only).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(
                    shell,
                    &mut <Cli as clap::CommandFactory>::command(),
                    "slabscout",
                    &mut script,
                );
                Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
            }
            Command::Doctor(doctor) => doctor.execute(&config_only).await,
            Command::Webhook(webhook) => webhook.execute(config_only.config()?).await,
            Command::Parked(parked) => parked.execute(config_only.config()?).await,
        }
    });
    // A write to a full pipe must not keep the process alive.
    runtime.shutdown_background();
    result
}

#[test]
fn no_two_arguments_clash() {
    <Cli as clap::CommandFactory>::command().debug_assert();
}
