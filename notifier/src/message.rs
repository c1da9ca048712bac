//! A chat message as plain text. Every piece is cut to size here, and only then does a service
//! escape it.

use market::{Alert, TradeState, text};

use crate::render::{Summary, Tone};

/// With these, the longest message fits every service even if each character needs escaping.
const TITLE_CHARS: usize = 120;
const HEADLINE_CHARS: usize = 150;
const LINE_CHARS: usize = 300;
const LINES: usize = 5;
const ITEM_CHARS: usize = 110;
const ITEMS: usize = 10;

pub struct Message {
    pub tone: Tone,
    pub is_urgent: bool,
    /// What a phone's notification shows.
    pub headline: String,
    pub title: String,
    pub url: Option<String>,
    pub lines: Vec<String>,
    /// A digest's entries, each with its link.
    pub items: Vec<(String, String)>,
    pub footer: String,
    pub image: Option<String>,
    /// A name from the channel's `people`.
    pub owner: Option<String>,
    /// Each one's label, and what it sends back.
    pub buttons: Vec<(&'static str, String)>,
}

fn headline(summary: &Summary) -> String {
    text::excerpt(
        format!("{} {}", summary.label, summary.figures.join(" · ")).trim(),
        HEADLINE_CHARS,
    )
}

impl Message {
    pub fn of(alerts: &[Alert]) -> Self {
        let alert = &alerts[0];
        let (summary, data) = (Summary::of(alert), &alert.data);
        let grade = [&data.grader, &data.grade]
            .into_iter()
            .flatten()
            .map(|part| part.as_str())
            .collect::<Vec<_>>()
            .join(" ");
        let mut buttons = Vec::new();
        match (&data.trade, data.mint) {
            (Some(trade), _) => buttons.extend(
                (trade.state == TradeState::Proposed)
                    .then(|| ("Approve", format!("approve {}", trade.id))),
            ),
            (None, Some(mint)) => buttons.extend([
                ("Claim", format!("claim {mint}")),
                ("Mute", format!("mute {mint}")),
            ]),
            (None, None) => {}
        }
        // A notice is all text, and longer than a title.
        let (title, notice) = if data.message.is_some() {
            ("slabscout".into(), Some(&summary.title))
        } else {
            (text::excerpt(&summary.title, TITLE_CHARS), None)
        };
        let lines = notice
            .into_iter()
            .chain(Some(&grade).filter(|grade| !grade.is_empty()))
            .chain(&summary.details);
        Self {
            tone: summary.tone,
            is_urgent: data.priority == market::Priority::High,
            headline: headline(&summary),
            title,
            url: Some(data.url.clone()).filter(|url| !url.is_empty()),
            lines: lines
                .take(LINES)
                .map(|line| text::excerpt(line, LINE_CHARS))
                .collect(),
            items: Vec::new(),
            footer: text::excerpt(&summary.notes.join(" · "), LINE_CHARS),
            image: data.image_url.as_deref().map(String::from),
            owner: data.owner.as_deref().map(String::from),
            buttons,
        }
    }

    /// What replaces a deal's message once its card has sold.
    pub fn sold(alerts: &[Alert]) -> Self {
        let message = Self::of(alerts);
        Self {
            tone: Tone::Loss,
            headline: format!("SOLD, was: {}", message.headline),
            owner: None,
            buttons: Vec::new(),
            ..message
        }
    }

    /// `alerts` are best first.
    pub fn digest(alerts: &[&Alert]) -> Self {
        let item = |alert: &&Alert| {
            let summary = Summary::of(alert);
            let figures = summary
                .figures
                .iter()
                .take(2)
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(", ");
            (
                text::excerpt(
                    &format!("{} {figures}: {}", summary.label, summary.title),
                    ITEM_CHARS,
                ),
                alert.data.url.clone(),
            )
        };
        let kind = if alerts.iter().all(|alert| alert.data.standing) {
            "standing matches"
        } else {
            "more alerts"
        };
        Self {
            tone: Tone::Offer,
            is_urgent: false,
            headline: format!("{} {kind}", alerts.len()),
            title: "The best of them".into(),
            url: None,
            lines: Vec::new(),
            items: alerts.iter().take(ITEMS).map(item).collect(),
            footer: alerts
                .len()
                .checked_sub(ITEMS + 1)
                .map(|rest| format!("{} more are on the board", rest + 1))
                .unwrap_or_default(),
            image: None,
            owner: None,
            buttons: Vec::new(),
        }
    }
}
