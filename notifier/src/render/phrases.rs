//! Amounts, cards and trades in a few words.

use std::cmp::Ordering;

use market::{AlertData, Intent, Operation, Percent, Trade, TradeState, Usdc, text};

/// `$1,250.50`
pub fn dollars(amount: Usdc) -> String {
    let mut text = amount.to_string();
    let mut group_end = text.find('.').unwrap_or(text.len());
    while group_end > 3 {
        group_end -= 3;
        text.insert(group_end, ',');
    }
    format!("${text}")
}

/// `30% under` or `12.5% over`, for a price that is `ratio` of the insured value.
pub fn discount(ratio: Percent) -> String {
    let par = Percent::whole(100);
    match ratio.cmp(&par) {
        Ordering::Less => format!("{}% under", par.abs_diff(ratio)),
        Ordering::Equal => "at value".into(),
        Ordering::Greater => format!("{}% over", par.abs_diff(ratio)),
    }
}

pub fn card_name(data: &AlertData) -> String {
    match (data.name.as_deref(), data.mint) {
        (Some(name), _) => text::printable(name),
        (None, Some(mint)) => mint.to_string(),
        (None, None) => "an unnamed card".into(),
    }
}

/// `buy at $70.00, then sell at $90.00`
pub fn trade_terms(trade: &Trade) -> String {
    let legs: Vec<_> = trade.intents().map(|intent| leg(trade, intent)).collect();
    legs.join(", then ")
}

fn leg(trade: &Trade, intent: Intent) -> String {
    let is_made = matches!(trade.state, TradeState::Confirmed | TradeState::Paper);
    let moved = if is_made && intent == trade.intent {
        trade.moved_usdc
    } else {
        None
    };
    match (intent.operation, moved) {
        (Operation::Buy, Some(paid)) => format!("bought for {}", dollars(paid)),
        (Operation::AcceptBid, Some(net)) => format!("sold for {} after the fee", dollars(net)),
        (Operation::Buy, None) => format!("buy at {}", dollars(intent.price_usdc)),
        (Operation::AcceptBid, None) => format!("sell at {}", dollars(intent.price_usdc)),
        (Operation::Unlist, _) => "unlist".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dollars_group_thousands() {
        let amounts = ["5", "999.5", "1000", "2000000.000001"];
        let shown = amounts.map(|amount| dollars(amount.parse().unwrap()));
        assert_eq!(
            shown,
            ["$5.00", "$999.50", "$1,000.00", "$2,000,000.000001"]
        );
    }
}
