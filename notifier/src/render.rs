//! Alerts as text for a terminal.

use std::{fmt::Write, time::Duration};

use anstyle::{AnsiColor, Style};
use jiff::tz::TimeZone;
use market::{Alert, AlertData, AlertKind, Percent, RemovalReason, Usdc, text, time};

const STRONG: Style = Style::new().bold();
const FAINT: Style = Style::new().dimmed();
const INDENT: &str = "\n          ";
/// A listing older than this shows its age.
const RECENT: Duration = Duration::from_secs(120);

/// `$1,250.50`
pub fn dollars(amount: Usdc) -> String {
    let mut text = amount.to_string();
    let point = text.find('.').unwrap_or(text.len());
    (1..point).rev().skip(2).step_by(3).for_each(|at| text.insert(at, ','));
    format!("${text}")
}

/// `30% under` or `12.5% over`, for a price that is `ratio` of the insured value.
pub fn discount(ratio: Percent) -> String {
    let par = Percent::whole(100);
    match ratio.cmp(&par) {
        std::cmp::Ordering::Less => format!("{}% under", par.abs_diff(ratio)),
        std::cmp::Ordering::Equal => "at value".into(),
        std::cmp::Ordering::Greater => format!("{}% over", par.abs_diff(ratio)),
    }
}

pub fn card_name(data: &AlertData) -> String {
    data.name.as_deref().map_or_else(|| data.mint.to_string(), text::printable)
}

/// JSON escapes the oldest control characters but not the later ones, which terminals also obey.
pub fn json_line(json: &str) -> String {
    if json.is_ascii() {
        return json.to_owned();
    }
    json.chars().fold(String::with_capacity(json.len()), |mut line, c| {
        let _ = if text::steers(c) { write!(line, "\\u{:04x}", u32::from(c)) } else { line.write_char(c) };
        line
    })
}

/// Three lines: the figures, the card, and the link.
pub fn block(alert: &Alert, simulated: bool) -> String {
    let data = &alert.data;
    let (label, colour) = match (alert.kind, data.reason) {
        (AlertKind::Listing, _) => ("DEAL", AnsiColor::Green),
        (AlertKind::Removal, Some(RemovalReason::Sold)) => ("SOLD", AnsiColor::Yellow),
        (AlertKind::Removal, _) => ("GONE", AnsiColor::Yellow),
    };
    let accent = colour.on_default().bold();
    let mut figures = vec![format!("{accent}{label}{accent:#}")];
    figures.extend(data.price_usdc.map(|price| format!("{STRONG}{}{STRONG:#}", dollars(price))));
    figures.extend(data.previous_price_usdc.map(|price| format!("was {}", dollars(price))));
    figures.extend(data.price_to_insured_pct.map(|ratio| format!("{accent}{}{accent:#}", discount(ratio))));
    figures
        .push(data.insured_value_usdc.map_or("no insured value".into(), |value| format!("insured {}", dollars(value))));

    let age = |at| time::between(at, alert.created_at);
    let mut notes = vec![text::printable(&data.rule)];
    notes.extend(data.standing.then(|| "standing".into()));
    notes.extend(data.changed_at.map(age).filter(|age| *age > RECENT).map(|age| format!("{} old", time::roughly(age))));
    notes.extend(data.insured_value_checked_at.map(|at| format!("value checked {} ago", time::roughly(age(at)))));
    notes.extend(simulated.then(|| "SIMULATED".into()));

    let clock = alert.created_at.to_zoned_datetime(TimeZone::system()).strftime("%H:%M:%S");
    let (figures, notes, name) = (figures.join("  "), notes.join(" · "), card_name(data));
    format!(
        "{FAINT}{clock}{FAINT:#}  {figures}  {FAINT}{notes}{FAINT:#}{INDENT}{name}{INDENT}{FAINT}{}{FAINT:#}",
        data.url
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dollars_group_thousands() {
        let shown = ["5", "999.5", "1000", "2000000.000001"].map(|amount| dollars(amount.parse().unwrap()));
        assert_eq!(shown, ["$5.00", "$999.50", "$1,000.00", "$2,000,000.000001"]);
    }

    #[test]
    fn a_json_line_keeps_its_value_and_loses_its_controls() {
        let json = serde_json::to_string("é\u{9b}2J\u{202e}").unwrap();
        assert_eq!(json_line(&json), r#""é\u009b2J\u202e""#);
    }
}
