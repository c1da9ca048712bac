//! Alerts as text for people.

use std::{fmt::Write, time::Duration};

use anstyle::{AnsiColor, Style};
use jiff::tz::TimeZone;
use market::{
    Alert, AlertData, AlertKind, Availability, Intent, Operation, Percent, RemovalReason, Trade,
    TradeState, Usdc, ValuedCard, text, time,
};

const STRONG: Style = Style::new().bold();
const FAINT: Style = Style::new().dimmed();
const INDENT: &str = "\n          ";
/// A listing older than this shows its age.
const RECENT: Duration = Duration::from_secs(120);

/// `$1,250.50`
pub fn dollars(amount: Usdc) -> String {
    let mut text = amount.to_string();
    let point = text.find('.').unwrap_or(text.len());
    (1..point)
        .rev()
        .skip(2)
        .step_by(3)
        .for_each(|at| text.insert(at, ','));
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
    let mint = || {
        data.mint
            .map_or("an unnamed card".into(), |mint| mint.to_string())
    };
    data.name.as_deref().map_or_else(mint, text::printable)
}

/// JSON escapes the oldest control characters but not the later ones, which terminals also obey.
pub fn json_line(json: &str) -> String {
    if json.is_ascii() {
        return json.to_owned();
    }
    json.chars()
        .fold(String::with_capacity(json.len()), |mut line, c| {
            let _ = if text::steers(c) {
                write!(line, "\\u{:04x}", u32::from(c))
            } else {
                line.write_char(c)
            };
            line
        })
}

/// What an alert says, in plain pieces that each channel dresses its own way.
pub struct Summary {
    pub label: &'static str,
    pub tone: Tone,
    /// The first is the one that matters most.
    pub figures: Vec<String>,
    pub title: String,
    pub details: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum Tone {
    Deal,
    Offer,
    Loss,
    Trouble,
}

impl Summary {
    pub fn of(alert: &Alert) -> Self {
        let data = &alert.data;
        let (label, tone) = match (alert.kind, data.reason) {
            (AlertKind::Listing, _) => ("DEAL", Tone::Deal),
            (AlertKind::Removal, Some(RemovalReason::Sold)) => ("SOLD", Tone::Loss),
            (AlertKind::Removal, _) => ("GONE", Tone::Loss),
            (AlertKind::Bid, _) => ("BID", Tone::Offer),
            (AlertKind::Arbitrage, _) => ("FLIP", Tone::Deal),
            (AlertKind::TradeMatch, _) => ("MATCH", Tone::Offer),
            (AlertKind::Proposal, _) => ("PROPOSAL", Tone::Offer),
            (AlertKind::TradeProposed, _) => ("APPROVE?", Tone::Offer),
            (AlertKind::TradeConfirmed, _) => ("TRADED", Tone::Deal),
            (AlertKind::TradePaper, _) => ("PAPER", Tone::Offer),
            (AlertKind::TradeSkipped, _) => ("SKIPPED", Tone::Loss),
            (AlertKind::TradeExpired, _) => ("EXPIRED", Tone::Loss),
            (AlertKind::TradeFailed, _) => ("FAILED", Tone::Trouble),
            (AlertKind::TradeUnknown, _) => ("UNKNOWN", Tone::Trouble),
            (AlertKind::TradeHalted, _) => ("HALTED", Tone::Trouble),
            (AlertKind::HealthDown, _) => ("DOWN", Tone::Trouble),
            (AlertKind::HealthUp, _) => ("BACK", Tone::Deal),
            (AlertKind::HealthTest, _) => ("TEST", Tone::Offer),
        };
        let age = |at| time::between(at, alert.created_at);
        let mut notes =
            Vec::from_iter(Some(text::printable(&data.rule)).filter(|rule| !rule.is_empty()));
        notes.extend(data.standing.then(|| "standing".into()));
        notes.extend(
            data.changed_at
                .map(age)
                .filter(|age| *age > RECENT)
                .map(|age| format!("{} old", time::roughly(age))),
        );
        notes.extend(
            data.insured_value_checked_at
                .map(|at| format!("value checked {} ago", time::roughly(age(at)))),
        );
        Self {
            label,
            tone,
            figures: figures(alert),
            title: data
                .message
                .as_deref()
                .map_or_else(|| card_name(data), text::printable),
            details: details(alert),
            notes,
        }
    }
}

/// `buy at $70.00, then sell at $90.00`
pub fn trade_terms(trade: &Trade) -> String {
    let is_made = matches!(trade.state, TradeState::Confirmed | TradeState::Paper);
    let leg = |intent: Intent| match (
        intent.operation,
        trade
            .moved_usdc
            .filter(|_| is_made && intent == trade.intent),
    ) {
        (Operation::Buy, Some(paid)) => format!("bought for {}", dollars(paid)),
        (Operation::AcceptBid, Some(net)) => format!("sold for {} after the fee", dollars(net)),
        (Operation::Buy, None) => format!("buy at {}", dollars(intent.price_usdc)),
        (Operation::AcceptBid, None) => format!("sell at {}", dollars(intent.price_usdc)),
        (Operation::Unlist, _) => "unlist".into(),
    };
    trade.intents().map(leg).collect::<Vec<_>>().join(", then ")
}

fn or_unknown(amount: Option<Usdc>) -> String {
    amount.map_or("an unknown value".into(), dollars)
}

fn figures(Alert { kind, data, .. }: &Alert) -> Vec<String> {
    if data.message.is_some() {
        return Vec::new();
    }
    if let Some(trade) = &data.trade {
        let value = data
            .insured_value_usdc
            .map(|value| format!("insured {}", dollars(value)));
        return [trade_terms(trade)].into_iter().chain(value).collect();
    }
    if let Some(proposal) = &data.proposal {
        let sides = format!(
            "get {} for {}",
            or_unknown(proposal.get.value_usdc),
            or_unknown(proposal.give.value_usdc)
        );
        return [
            Some(sides),
            proposal
                .value_ratio_pct
                .map(|ratio| format!("{ratio}% of what you give")),
        ]
        .into_iter()
        .flatten()
        .collect();
    }
    let bid = data.bid.as_ref().filter(|_| *kind == AlertKind::Bid);
    let ask = if bid.is_some() || data.profit_usdc.is_some() {
        "ask "
    } else {
        ""
    };
    let figures = [
        data.profit_usdc
            .map(|profit| format!("{} profit", dollars(profit))),
        bid.map(|bid| dollars(bid.bid_usdc)),
        bid.and_then(|bid| bid.bid_to_insured_pct)
            .map(|ratio| format!("{ratio}% of insured")),
        data.sale_price_usdc
            .map(|price| format!("for {}", dollars(price))),
        data.price_usdc
            .map(|price| format!("{ask}{}", dollars(price))),
        data.previous_price_usdc
            .map(|price| format!("was {}", dollars(price))),
        data.price_to_insured_pct.map(discount),
        Some(
            data.insured_value_usdc
                .map_or("no insured value".into(), |value| {
                    format!("insured {}", dollars(value))
                }),
        ),
    ];
    figures.into_iter().flatten().collect()
}

fn details(
    Alert {
        data, created_at, ..
    }: &Alert,
) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(trade) = &data.trade {
        lines.extend(trade.detail.as_deref().map(text::printable));
        lines.extend(
            (trade.state == TradeState::Proposed)
                .then(|| format!("slabscout trades approve {}", trade.id)),
        );
    }
    if let Some(bid) = &data.bid {
        let parts = [
            Some(format!("funded bid {}", dollars(bid.bid_usdc))),
            bid.net_usdc
                .map(|net| format!("{} after the fee", dollars(net))),
            bid.bid_expires_at.map(|at| {
                format!(
                    "expires in {}",
                    time::roughly(time::between(*created_at, at))
                )
            }),
            bid.escrow_other_bids_usdc
                .filter(|others| *others != Usdc::ZERO)
                .map(|others| {
                    format!(
                        "its escrow of {} also backs {} of other bids",
                        dollars(bid.escrow_usdc),
                        dollars(others)
                    )
                }),
        ];
        lines.push(parts.into_iter().flatten().collect::<Vec<_>>().join(", "));
    }
    if let Some((comps, (median, at))) = data
        .comps
        .as_ref()
        .and_then(|comps| Some((comps, comps.median_usdc.zip(comps.newest_at)?)))
    {
        lines.push(format!(
            "{} comparable sales: median {}, the latest {} ago",
            comps.count,
            dollars(median),
            time::roughly(time::between(at, *created_at))
        ));
    }
    if let Some(found) = &data.trade_match {
        let how = if found.availability == Availability::Listed {
            "listed: buy it"
        } else {
            "unlisted: propose a trade"
        };
        let basis = if found.by_market_value {
            "market value"
        } else {
            "worth"
        };
        lines.push(format!(
            "{basis} {} against your {}, {how}",
            dollars(found.value_usdc),
            dollars(found.target_value_usdc)
        ));
    }
    if let Some(proposal) = &data.proposal {
        for (verb, side) in [("get", &proposal.get), ("give", &proposal.give)] {
            let card = |card: &ValuedCard| {
                format!(
                    "{} ({})",
                    text::printable(card.name.as_deref().unwrap_or("a hidden card")),
                    or_unknown(card.value_usdc)
                )
            };
            let parts: Vec<_> = side
                .cards
                .iter()
                .map(card)
                .chain(side.usdc.filter(|cash| *cash != Usdc::ZERO).map(dollars))
                .collect();
            lines.push(format!(
                "you {verb} {}",
                if parts.is_empty() {
                    "nothing".into()
                } else {
                    parts.join(" + ")
                }
            ));
        }
    }
    lines
}

/// The figures, the card, any details, and the link, each on a line.
pub fn block(alert: &Alert, simulated: bool) -> String {
    let Summary {
        label,
        tone,
        mut figures,
        title,
        details,
        mut notes,
    } = Summary::of(alert);
    let colour = match tone {
        Tone::Deal => AnsiColor::Green,
        Tone::Offer => AnsiColor::Cyan,
        Tone::Loss => AnsiColor::Yellow,
        Tone::Trouble => AnsiColor::Red,
    };
    let accent = colour.on_default().bold();
    figures
        .first_mut()
        .into_iter()
        .for_each(|first| *first = format!("{STRONG}{first}{STRONG:#}"));
    notes.extend(simulated.then(|| "SIMULATED".into()));
    let clock = alert
        .created_at
        .to_zoned_datetime(TimeZone::system())
        .strftime("%H:%M:%S");
    let head = format!(
        "{FAINT}{clock}{FAINT:#}  {accent}{label}{accent:#}  {}  {FAINT}{}{FAINT:#}",
        figures.join("  "),
        notes.join(" · ")
    );
    let link = Some(&alert.data.url)
        .filter(|url| !url.is_empty())
        .map(|url| format!("{FAINT}{url}{FAINT:#}"));
    [head, title]
        .into_iter()
        .chain(details)
        .chain(link)
        .collect::<Vec<_>>()
        .join(INDENT)
}

/// Keeps text as text between HTML tags, and in Slack's markup.
pub fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dollars_group_thousands() {
        let shown =
            ["5", "999.5", "1000", "2000000.000001"].map(|amount| dollars(amount.parse().unwrap()));
        assert_eq!(
            shown,
            ["$5.00", "$999.50", "$1,000.00", "$2,000,000.000001"]
        );
    }

    #[test]
    fn a_json_line_keeps_its_value_and_loses_its_controls() {
        let json = serde_json::to_string("é\u{9b}2J\u{202e}").unwrap();
        assert_eq!(json_line(&json), r#""é\u009b2J\u202e""#);
    }
}
