//! An alert as a terminal shows it.

use anstyle::{AnsiColor, Style};
use jiff::tz::TimeZone;
use market::{Alert, text};

use super::{Summary, Tone};

const STRONG: Style = Style::new().bold();
const FAINT: Style = Style::new().dimmed();
const INDENT: &str = "\n          ";

/// The figures, the card, any details, and the links, each on a line.
pub fn block(alert: &Alert, simulated: bool) -> String {
    let summary = Summary::of(alert);
    let mut lines = vec![first_line(alert, &summary, simulated)];
    lines.push(summary.title);
    lines.extend(summary.details);
    if let Some(url) = &alert.data.certificate_url {
        lines.push(format!("{FAINT}certificate {url}{FAINT:#}"));
    }
    let url = &alert.data.url;
    if !url.is_empty() {
        lines.push(format!("{FAINT}{url}{FAINT:#}"));
    }
    lines.join(INDENT)
}

fn first_line(alert: &Alert, summary: &Summary, simulated: bool) -> String {
    let local_time = alert.created_at.to_zoned_datetime(TimeZone::system());
    let clock = local_time.strftime("%H:%M:%S");
    let colour = match summary.tone {
        Tone::Deal => AnsiColor::Green,
        Tone::Offer => AnsiColor::Cyan,
        Tone::Loss => AnsiColor::Yellow,
        Tone::Trouble => AnsiColor::Red,
    };
    let accent = colour.on_default().bold();

    let mut figures = summary.figures.clone();
    if let Some(first) = figures.first_mut() {
        *first = format!("{STRONG}{first}{STRONG:#}");
    }
    let mut notes = Vec::new();
    if !alert.data.rule.is_empty() {
        notes.push(text::printable(&alert.data.rule));
    }
    notes.extend(summary.notes.iter().cloned());
    if simulated {
        notes.push("SIMULATED".into());
    }
    format!(
        "{FAINT}{clock}{FAINT:#}  {accent}{}{accent:#}  {}  {FAINT}{}{FAINT:#}",
        summary.label,
        figures.join("  "),
        notes.join(" · ")
    )
}
