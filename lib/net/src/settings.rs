//! Ways of writing a setting that several sections share.

use std::time::Duration;

use serde::{Deserialize, Deserializer, de::Error};

const HINT: &str = r#"write a time span with its unit, as "3s", "10m" or "7d""#;

/// Reads `500ms`, `3s`, `10m` or `7d`.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let span: jiff::Span = text.trim().to_lowercase().parse().map_err(|_| HINT)?;
    let signed = span
        .to_duration(jiff::SpanRelativeTo::days_are_24_hours())
        .map_err(|_| HINT)?;
    let span = Duration::try_from(signed)
        .ok()
        .filter(|span| !span.is_zero())
        .ok_or("it must be above zero")?;
    // Far enough that no clock overflows when it is added.
    Ok(span.min(Duration::from_hours(100 * 365 * 24)))
}

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    parse_duration(&String::deserialize(deserializer).map_err(|_| D::Error::custom(HINT))?)
        .map_err(D::Error::custom)
}
