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
    if !signed.is_positive() {
        return Err("it must be above zero");
    }
    // Far enough that no clock overflows when it is added.
    Ok(signed
        .unsigned_abs()
        .min(Duration::from_hours(100 * 365 * 24)))
}

/// [`parse_duration`], for `deserialize_with`.
pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(deserializer).map_err(|_| D::Error::custom(HINT))?;
    parse_duration(&text).map_err(D::Error::custom)
}
