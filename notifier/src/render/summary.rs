//! What an alert says, in plain pieces that each channel dresses its own way.

use std::time::Duration;

use market::{
    Alert, AlertData, AlertKind, Availability, RemovalReason, TradeState, Usdc, text, time,
};

use super::{card_name, discount, dollars, trade_terms};

/// A listing older than this shows its age.
const RECENT: Duration = Duration::from_secs(120);

pub struct Summary {
    pub label: &'static str,
    pub tone: Tone,
    /// The first is the one that matters most.
    pub figures: Vec<String>,
    pub title: String,
    pub details: Vec<String>,
    /// How fresh the alert's facts are.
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
        let (label, tone) = label_and_tone(alert);
        let title = match alert.data.message.as_deref() {
            Some(notice) => text::printable(notice),
            None => card_name(&alert.data),
        };
        Self {
            label,
            tone,
            figures: figures(alert),
            title,
            details: details(alert),
            notes: notes(alert),
        }
    }
}

fn label_and_tone(alert: &Alert) -> (&'static str, Tone) {
    match (alert.kind, alert.data.reason) {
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
    }
}

fn notes(alert: &Alert) -> Vec<String> {
    let data = &alert.data;
    let mut notes = Vec::new();
    if data.standing {
        notes.push("standing".into());
    }
    if let Some(at) = data.changed_at {
        let age = time::between(at, alert.created_at);
        if age > RECENT {
            notes.push(format!("{} old", time::roughly(age)));
        }
    }
    if let Some(at) = data.insured_value_checked_at {
        let age = time::between(at, alert.created_at);
        notes.push(format!("value checked {} ago", time::roughly(age)));
    }
    notes
}

fn figures(alert: &Alert) -> Vec<String> {
    let data = &alert.data;
    if data.message.is_some() {
        return Vec::new();
    }
    let mut figures = Vec::new();
    if let Some(trade) = &data.trade {
        figures.push(trade_terms(trade));
        if let Some(value) = data.insured_value_usdc {
            figures.push(format!("insured {}", dollars(value)));
        }
    } else if let Some(proposal) = &data.proposal {
        let get = or_unknown(proposal.get.value_usdc);
        let give = or_unknown(proposal.give.value_usdc);
        figures.push(format!("get {get} for {give}"));
        if let Some(ratio) = proposal.value_ratio_pct {
            figures.push(format!("{ratio}% of what you give"));
        }
    } else {
        figures = market_figures(alert);
    }
    figures
}

fn market_figures(alert: &Alert) -> Vec<String> {
    let data = &alert.data;
    let mut figures = Vec::new();
    if let Some(profit) = data.profit_usdc {
        figures.push(format!("{} profit", dollars(profit)));
    }
    if alert.kind == AlertKind::Bid
        && let Some(bid) = &data.bid
    {
        figures.push(dollars(bid.bid_usdc));
        if let Some(ratio) = bid.bid_to_insured_pct {
            figures.push(format!("{ratio}% of insured"));
        }
    }
    // After a profit or a bid, a bare amount would be unclear.
    let ask = if figures.is_empty() { "" } else { "ask " };
    if let Some(price) = data.sale_price_usdc {
        figures.push(format!("for {}", dollars(price)));
    }
    if let Some(price) = data.price_usdc {
        figures.push(format!("{ask}{}", dollars(price)));
    }
    if let Some(price) = data.previous_price_usdc {
        figures.push(format!("was {}", dollars(price)));
    }
    if let Some(ratio) = data.price_to_insured_pct {
        figures.push(discount(ratio));
    }
    match data.insured_value_usdc {
        Some(value) => figures.push(format!("insured {}", dollars(value))),
        None => figures.push("no insured value".into()),
    }
    figures
}

fn details(alert: &Alert) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(trade) = &alert.data.trade {
        if let Some(detail) = trade.detail.as_deref() {
            lines.push(text::printable(detail));
        }
        if trade.state == TradeState::Proposed {
            lines.push(format!("slabscout trades approve {}", trade.id));
        }
    }
    lines.extend(bid_line(alert));
    lines.extend(comps_line(alert));
    lines.extend(match_line(&alert.data));
    lines.extend(proposal_lines(&alert.data));
    lines
}

fn bid_line(alert: &Alert) -> Option<String> {
    let bid = alert.data.bid.as_ref()?;
    let mut parts = vec![format!("funded bid {}", dollars(bid.bid_usdc))];
    if let Some(net) = bid.net_usdc {
        parts.push(format!("{} after the fee", dollars(net)));
    }
    if let Some(at) = bid.bid_expires_at {
        let left = time::between(alert.created_at, at);
        parts.push(format!("expires in {}", time::roughly(left)));
    }
    if let Some(others) = bid.escrow_other_bids_usdc
        && others != Usdc::ZERO
    {
        parts.push(format!(
            "its escrow of {} also backs {} of other bids",
            dollars(bid.escrow_usdc),
            dollars(others)
        ));
    }
    Some(parts.join(", "))
}

fn comps_line(alert: &Alert) -> Option<String> {
    let comps = alert.data.comps.as_ref()?;
    let median = dollars(comps.median_usdc?);
    let age = time::roughly(time::between(comps.newest_at?, alert.created_at));
    Some(format!(
        "{} comparable sales: median {median}, the latest {age} ago",
        comps.count
    ))
}

fn match_line(data: &AlertData) -> Option<String> {
    let found = data.trade_match.as_ref()?;
    let basis = if found.by_market_value {
        "market value"
    } else {
        "worth"
    };
    let theirs = dollars(found.value_usdc);
    let yours = dollars(found.target_value_usdc);
    let how = if found.availability == Availability::Listed {
        "listed: buy it"
    } else {
        "unlisted: propose a trade"
    };
    Some(format!("{basis} {theirs} against your {yours}, {how}"))
}

fn proposal_lines(data: &AlertData) -> Vec<String> {
    let Some(proposal) = &data.proposal else {
        return Vec::new();
    };
    let mut lines = Vec::new();
    for (verb, side) in [("get", &proposal.get), ("give", &proposal.give)] {
        let mut parts = Vec::new();
        for card in side.cards.iter() {
            let name = text::printable(card.name.as_deref().unwrap_or("a hidden card"));
            parts.push(format!("{name} ({})", or_unknown(card.value_usdc)));
        }
        if let Some(cash) = side.usdc
            && cash != Usdc::ZERO
        {
            parts.push(dollars(cash));
        }
        if parts.is_empty() {
            parts.push("nothing".into());
        }
        lines.push(format!("you {verb} {}", parts.join(" + ")));
    }
    lines
}

fn or_unknown(amount: Option<Usdc>) -> String {
    match amount {
        Some(amount) => dollars(amount),
        None => "an unknown value".into(),
    }
}
