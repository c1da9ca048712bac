//! Ways of writing a setting that several sections share.

use std::time::Duration;

use serde::{Deserialize, Deserializer, de::Error};

/// Reads `"500ms"`, `"3s"`, `"10m"` or `"7d"`.
pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    const HINT: &str = r#"write a time span with its unit, as "3s", "10m" or "7d""#;
    let text = String::deserialize(deserializer).map_err(|_| D::Error::custom(HINT))?;
    let span: jiff::Span = text.trim().to_lowercase().parse().map_err(|_| D::Error::custom(HINT))?;
    let signed = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).map_err(|_| D::Error::custom(HINT))?;
    Duration::try_from(signed)
        .ok()
        .filter(|span| !span.is_zero())
        .ok_or_else(|| D::Error::custom("it must be above zero"))
}
