//! A chat message as plain text. Every piece is cut to size here, and only then does a service
//! escape it.

use std::collections::HashSet;

use market::{Alert, AlertData, Priority, TradeState, text};

use crate::render::{Summary, Tone};

/// With these, the longest message fits every service even if each character needs escaping.
const TITLE_CHARS: usize = 120;
const HEADLINE_CHARS: usize = 150;
const LINE_CHARS: usize = 300;
const LINES: usize = 5;
const ITEM_CHARS: usize = 110;
const ITEMS: usize = 10;
const RULES_BYTES: usize = 1_000;
const OWNERS: usize = 20;

pub struct Message {
    pub tone: Tone,
    pub is_urgent: bool,
    /// What a phone's notification shows.
    pub headline: String,
    pub title: String,
    pub url: Option<String>,
    pub lines: Vec<String>,
    pub certificate: Option<Link>,
    pub items: Vec<DigestItem>,
    pub footer: String,
    pub image: Option<String>,
    /// Whom to mention, by their names among a channel's `people`.
    pub owners: Vec<String>,
    pub buttons: Vec<Button>,
}

pub struct Link {
    pub text: String,
    pub url: String,
}

pub struct DigestItem {
    pub text: String,
    pub url: Option<String>,
}

pub struct Button {
    pub label: &'static str,
    /// What a press sends back.
    pub data: String,
}

impl Message {
    /// One message for the alerts of all the rules that matched one thing. There is at least one,
    /// and the best is first.
    pub fn of(alerts: &[Alert]) -> Self {
        let data = &alerts[0].data;
        let summary = Summary::of(&alerts[0]);

        let mut lines = Vec::new();
        // A notice is all text, and longer than a title.
        let title = if data.message.is_some() {
            lines.push(summary.title.clone());
            "slabscout".to_owned()
        } else {
            text::excerpt(&summary.title, TITLE_CHARS)
        };
        lines.extend(grade(data));
        lines.extend(other_headlines(alerts));
        lines.extend(summary.details.iter().cloned());
        lines.truncate(LINES);

        let mut footer = rule_names(alerts);
        footer.extend(summary.notes.iter().cloned());
        Self {
            tone: summary.tone,
            is_urgent: alerts
                .iter()
                .any(|alert| alert.data.priority == Priority::High),
            headline: headline(&summary),
            title,
            url: link(data),
            lines: lines
                .iter()
                .map(|line| text::excerpt(line, LINE_CHARS))
                .collect(),
            certificate: certificate(data),
            items: Vec::new(),
            footer: footer.join(" · "),
            image: data.image_url.as_deref().map(String::from),
            owners: owners(alerts),
            buttons: buttons(data),
        }
    }

    /// What replaces a deal's message once its card has sold.
    pub fn sold(alerts: &[Alert]) -> Self {
        let message = Self::of(alerts);
        Self {
            tone: Tone::Loss,
            headline: format!("SOLD, was: {}", message.headline),
            owners: Vec::new(),
            buttons: Vec::new(),
            ..message
        }
    }

    /// `alerts` are best first.
    pub fn digest(alerts: &[&Alert]) -> Self {
        let are_standing = alerts.iter().all(|alert| alert.data.standing);
        let kind = if are_standing {
            "standing matches"
        } else {
            "more alerts"
        };
        let footer = match alerts.len().saturating_sub(ITEMS) {
            0 => String::new(),
            rest => format!("{rest} more are on the board"),
        };
        Self {
            tone: Tone::Offer,
            is_urgent: false,
            headline: format!("{} {kind}", alerts.len()),
            title: "The best of them".into(),
            url: None,
            lines: Vec::new(),
            certificate: None,
            items: alerts
                .iter()
                .copied()
                .take(ITEMS)
                .map(digest_item)
                .collect(),
            footer,
            image: None,
            owners: Vec::new(),
            buttons: Vec::new(),
        }
    }
}

fn headline(summary: &Summary) -> String {
    let headline = format!("{} {}", summary.label, summary.figures.join(" · "));
    text::excerpt(headline.trim(), HEADLINE_CHARS)
}

/// A headline for each kind of alert but the first's, as when a deal is also a flip.
fn other_headlines(alerts: &[Alert]) -> Vec<String> {
    let mut kinds = vec![alerts[0].kind];
    let mut headlines = Vec::new();
    for alert in alerts {
        if !kinds.contains(&alert.kind) {
            kinds.push(alert.kind);
            headlines.push(headline(&Summary::of(alert)));
        }
    }
    headlines
}

/// `PSA GEM-MT 10`
fn grade(data: &AlertData) -> Option<String> {
    let grader = data.grader.as_deref().unwrap_or_default();
    let grade = data.grade.as_deref().unwrap_or_default();
    match format!("{grader} {grade}").trim() {
        "" => None,
        both => Some(both.to_owned()),
    }
}

fn link(data: &AlertData) -> Option<String> {
    if data.url.is_empty() {
        None
    } else {
        Some(data.url.clone())
    }
}

fn certificate(data: &AlertData) -> Option<Link> {
    let number = data.certificate.as_deref()?;
    Some(Link {
        text: text::excerpt(&format!("Certificate {number}"), ITEM_CHARS),
        url: data.certificate_url.clone()?,
    })
}

/// Each rule once. Those that do not fit are counted.
fn rule_names(alerts: &[Alert]) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut names = Vec::new();
    let mut bytes = 0;
    let mut left_out = 0;
    for alert in alerts {
        let rule = alert.data.rule.as_str();
        if rule.is_empty() || !seen.insert(rule) {
            continue;
        }
        bytes += rule.len() + " · ".len();
        if bytes <= RULES_BYTES {
            names.push(text::printable(rule));
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 {
        names.push(format!("and {left_out} more"));
    }
    names
}

fn owners(alerts: &[Alert]) -> Vec<String> {
    let mut owners: Vec<String> = Vec::new();
    for alert in alerts {
        if let Some(owner) = alert.data.owner.as_deref()
            && owners.len() < OWNERS
            && !owners.iter().any(|known| known == owner)
        {
            owners.push(owner.to_owned());
        }
    }
    owners
}

fn buttons(data: &AlertData) -> Vec<Button> {
    match (&data.trade, data.mint) {
        (Some(trade), _) if trade.state == TradeState::Proposed => {
            vec![Button {
                label: "Approve",
                data: format!("approve {}", trade.id),
            }]
        }
        (None, Some(mint)) => vec![
            Button {
                label: "Claim",
                data: format!("claim {mint}"),
            },
            Button {
                label: "Mute",
                data: format!("mute {mint}"),
            },
        ],
        _ => Vec::new(),
    }
}

fn digest_item(alert: &Alert) -> DigestItem {
    let mut summary = Summary::of(alert);
    summary.figures.truncate(2);
    let figures = summary.figures.join(", ");
    let line = format!("{} {figures}: {}", summary.label, summary.title);
    DigestItem {
        text: text::excerpt(&line, ITEM_CHARS),
        url: link(&alert.data),
    }
}
