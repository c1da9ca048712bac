//! A backtest's tallies, as table rows and as a page.

use std::time::Duration;

use engine::RuleStats;
use market::time;
use notifier::render::{discount, dollars, escape_markup};

pub const HEADINGS: [&str; 9] = [
    "rule",
    ">alerts",
    ">asks",
    ">under insured by",
    ">best",
    ">median life",
    ">caught",
    ">bought",
    ">paper profit",
];
const CHARTED_RULES: usize = 40;

pub fn row(tally: &RuleStats) -> Vec<String> {
    vec![
        tally.rule.to_string(),
        tally.alerts.to_string(),
        dollars(tally.asks_usdc),
        dollars(tally.under_insured_usdc),
        tally.best_price_to_insured_pct.map_or("-".into(), discount),
        tally
            .median_life_seconds
            .map_or("-".into(), |life| time::roughly(Duration::from_secs(life))),
        tally.caught.to_string(),
        tally.bought.to_string(),
        tally.paper_profit_usdc.clone(),
    ]
}

fn chart(title: &str, tallies: &[RuleStats], value: fn(&RuleStats) -> String) -> String {
    let size = |tally| value(tally).parse::<f64>().unwrap_or_default();
    let largest = tallies
        .iter()
        .map(|tally| size(tally).abs())
        .fold(f64::MIN_POSITIVE, f64::max);
    let bar = |(line, tally): (usize, _)| {
        let (y, width, colour) = (
            line * 24,
            420.0 * size(tally).abs() / largest,
            if size(tally) < 0.0 {
                "#da3633"
            } else {
                "#2ea043"
            },
        );
        let RuleStats { rule, .. } = tally;
        format!(
            r#"<g transform="translate(0 {y})"><text x="370" y="15" text-anchor="end">{}</text><rect x="380" width="{width:.1}" height="20" fill="{colour}"/><text x="{:.1}" y="15">{}</text></g>"#,
            escape_markup(rule),
            386.0 + width,
            value(tally)
        )
    };
    format!(
        r#"<h2>{title}</h2><svg viewBox="0 0 920 {}" fill="currentColor" font-size="13">{}</svg>"#,
        tallies.len() * 24,
        tallies.iter().enumerate().map(bar).collect::<String>()
    )
}

pub fn html(summary: &str, tallies: &[RuleStats]) -> String {
    let cells = |tag: &str, row: Vec<String>| {
        format!(
            "<tr>{}</tr>",
            row.iter()
                .map(|cell| format!("<{tag}>{}</{tag}>", escape_markup(cell)))
                .collect::<String>()
        )
    };
    let head = cells(
        "th",
        HEADINGS
            .map(|heading| heading.trim_start_matches('>').into())
            .into(),
    );
    let (body, charted): (String, _) = (
        tallies
            .iter()
            .map(|tally| cells("td", row(tally)))
            .collect(),
        &tallies[..tallies.len().min(CHARTED_RULES)],
    );
    let charts = [
        chart("Paper profit, in USDC", charted, |tally| {
            tally.paper_profit_usdc.clone()
        }),
        chart("Alerts", charted, |tally| tally.alerts.to_string()),
        chart("Deals caught", charted, |tally| tally.caught.to_string()),
    ];
    format!(
        "<!doctype html><meta charset=utf-8><title>slabscout \
         backtest</title><style>:root{{color-scheme:light dark}}body{{font:15px \
         system-ui;max-width:60rem;margin:2rem auto}}td,th{{padding:.2em \
         .6em;text-align:right}}</style><h1>Backtest</h1><p>{summary}. Paper profit assumes a \
         sale into the bid for an arbitrage, and otherwise at the insured value, after the \
         fee.</p>{}<h2>Each rule</h2><table>{head}{body}</table>",
        charts.concat()
    )
}
