//! The log, on standard error. A thread of its own writes it, so a pipe that nobody reads stops
//! nothing else.

use std::io::{IsTerminal, Write};

use market::Discard;
use tracing::Level;
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{
    filter::Targets,
    fmt::{self, format::Writer},
    prelude::*,
};

/// Libraries stay silent at every level, because theirs are the lines that would show a URL.
const OUR_CRATES: [&str; 16] = [
    "slabscout",
    "api",
    "bus",
    "cards",
    "control",
    "engine",
    "health",
    "ingest",
    "net",
    "notifier",
    "rules",
    "signer",
    "store",
    "telemetry",
    "trader",
    "venues",
];

/// Past this many waiting lines, new ones are dropped.
const MOST_WAITING_LINES: usize = 4_096;

/// Counts the lines that find no room.
#[derive(Clone)]
struct LogQueue(NonBlocking);

impl Write for LogQueue {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        let dropped = self.0.error_counter();
        let dropped_before = dropped.dropped_lines();
        let written = self.0.write(line)?;
        if dropped.dropped_lines() > dropped_before {
            telemetry::discarded(Discard::UnreadLogLine);
        }
        Ok(written)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

/// Dropping what it returns writes the lines that still wait.
pub fn start(level: Level) -> WorkerGuard {
    let builder = NonBlockingBuilder::default().buffered_lines_limit(MOST_WAITING_LINES);
    let (queue, guard) = builder.finish(anstream::stderr());
    let queue = LogQueue(queue);
    let clock: fn(&mut Writer<'_>) -> std::fmt::Result = if std::io::stderr().is_terminal() {
        |line| write!(line, "{}", jiff::ZonedDateTime::now().strftime("%H:%M:%S"))
    } else {
        |line| write!(line, "{:.3}", jiff::Timestamp::now())
    };
    let lines = fmt::layer()
        .with_writer(move || queue.clone())
        .with_target(false)
        .with_timer(clock)
        .log_internal_errors(false);
    let ours = Targets::new().with_targets(OUR_CRATES.map(|name| (name, level)));
    tracing_subscriber::registry().with(lines).with(ours).init();
    guard
}
