//! A backtest's figures, as table rows and as a page.

use std::time::Duration;

use askama::Template;
use engine::RuleStats;
use market::time;
use notifier::render::{discount, dollars};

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
const LINE_HEIGHT: usize = 24;
const LONGEST_BAR: f64 = 420.0;

pub fn row(stats: &RuleStats) -> Vec<String> {
    vec![
        stats.rule.to_string(),
        stats.alerts.to_string(),
        dollars(stats.asks_usdc),
        dollars(stats.under_insured_usdc),
        stats.best_price_to_insured_pct.map_or("-".into(), discount),
        stats
            .median_life_seconds
            .map_or("-".into(), |life| time::roughly(Duration::from_secs(life))),
        stats.caught.to_string(),
        stats.bought.to_string(),
        stats.paper_profit_usdc.to_string(),
    ]
}

#[derive(Template)]
#[template(
    ext = "html",
    source = r##"<!doctype html>
<meta charset=utf-8>
<title>slabscout backtest</title>
<style>
  :root { color-scheme: light dark }
  body { font: 15px system-ui; max-width: 60rem; margin: 2rem auto }
  td, th { padding: .2em .6em; text-align: right }
</style>
<h1>Backtest</h1>
<p>{{ summary }}. Paper profit assumes a sale into the bid for an arbitrage, and otherwise at the
insured value, after the fee.</p>
{%- for chart in charts %}
<h2>{{ chart.title }}</h2>
<svg viewBox="0 0 920 {{ chart.height }}" fill="currentColor" font-size="13">
  {%- for bar in chart.bars %}
  <g transform="translate(0 {{ bar.top }})">
    <text x="370" y="15" text-anchor="end">{{ bar.rule }}</text>
    <rect x="380" width="{{ bar.width }}" height="20" fill="{{ bar.colour }}"/>
    <text x="386" dx="{{ bar.width }}" y="15">{{ bar.label }}</text>
  </g>
  {%- endfor %}
</svg>
{%- endfor %}
<h2>Each rule</h2>
<table>
  <tr>{% for heading in headings %}<th>{{ heading }}</th>{% endfor %}</tr>
  {%- for row in rows %}
  <tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>
  {%- endfor %}
</table>
"##
)]
struct Page<'a> {
    summary: &'a str,
    charts: Vec<Chart>,
    headings: Vec<&'static str>,
    rows: Vec<Vec<String>>,
}

struct Chart {
    title: &'static str,
    height: usize,
    bars: Vec<Bar>,
}

struct Bar {
    rule: String,
    label: String,
    top: usize,
    width: String,
    colour: &'static str,
}

/// One rule's value in a chart.
struct Measure {
    label: String,
    size: f64,
    is_loss: bool,
}

impl Measure {
    fn of_count(count: usize) -> Self {
        Self {
            label: count.to_string(),
            size: count as f64,
            is_loss: false,
        }
    }

    fn of_profit(profit: market::Profit) -> Self {
        Self {
            label: profit.to_string(),
            size: profit.size().micro() as f64,
            is_loss: profit.is_loss(),
        }
    }
}

pub fn html(summary: &str, rules: &[RuleStats]) -> askama::Result<String> {
    let charted = &rules[..rules.len().min(CHARTED_RULES)];
    let page = Page {
        summary,
        charts: vec![
            chart("Paper profit, in USDC", charted, paper_profit),
            chart("Alerts", charted, |stats| Measure::of_count(stats.alerts)),
            chart("Deals caught", charted, |stats| {
                Measure::of_count(stats.caught)
            }),
        ],
        headings: HEADINGS
            .iter()
            .map(|heading| heading.trim_start_matches('>'))
            .collect(),
        rows: rules.iter().map(row).collect(),
    };
    page.render()
}

fn paper_profit(stats: &RuleStats) -> Measure {
    Measure::of_profit(stats.paper_profit_usdc)
}

fn chart(title: &'static str, rules: &[RuleStats], measure: fn(&RuleStats) -> Measure) -> Chart {
    let sizes = rules.iter().map(|stats| measure(stats).size);
    let largest = sizes.fold(f64::MIN_POSITIVE, f64::max);
    let mut bars = Vec::new();
    for (line, stats) in rules.iter().enumerate() {
        let Measure {
            label,
            size,
            is_loss,
        } = measure(stats);
        bars.push(Bar {
            rule: stats.rule.to_string(),
            label,
            top: line * LINE_HEIGHT,
            width: format!("{:.1}", LONGEST_BAR * size / largest),
            colour: if is_loss { "#da3633" } else { "#2ea043" },
        });
    }
    Chart {
        title,
        height: rules.len() * LINE_HEIGHT,
        bars,
    }
}
