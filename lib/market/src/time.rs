//! Time arithmetic that cannot panic on a venue's wild timestamp.

use std::time::Duration;

pub use jiff::Timestamp;

pub fn after(start: Timestamp, wait: Duration) -> Timestamp {
    start.checked_add(wait).unwrap_or(Timestamp::MAX)
}

pub fn before(end: Timestamp, span: Duration) -> Timestamp {
    end.checked_sub(span).unwrap_or(Timestamp::MIN)
}

/// How long after `start` `end` is, or zero if it is not.
pub fn between(start: Timestamp, end: Timestamp) -> Duration {
    end.duration_since(start).try_into().unwrap_or_default()
}

/// How long from now until `end`, or zero if it has passed.
pub fn until(end: Timestamp) -> Duration {
    between(Timestamp::now(), end)
}

/// A span in its largest unit, for people: `45 s`, `12 min`, `3 h`, `31 d`.
pub fn roughly(span: Duration) -> String {
    match span.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7_200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3_600),
        seconds => format!("{} d", seconds / 86_400),
    }
}

/// Clocks of different machines are taken to agree within this.
pub const CLOCK_SLACK: Duration = Duration::from_mins(2);

/// Whether `at` is so far after `now` that a clock must have been wrong.
pub fn is_ahead(at: Timestamp, now: Timestamp) -> bool {
    between(now, at) > CLOCK_SLACK
}

/// Stands for a [`Timestamp`] in a JSON schema.
#[derive(schemars::JsonSchema)]
#[schemars(description = "A time in RFC 3339.", extend("format" = "date-time"))]
pub struct Rfc3339(pub String);
