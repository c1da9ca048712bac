//! Every metric, in one place. Labels come from closed sets or from the configuration, never from
//! outside text.

use std::sync::LazyLock;

use market::Discard;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, TextEncoder,
    core::Collector, exponential_buckets,
};
use strum::VariantArray;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::register);

pub struct Metrics {
    pub events: IntCounterVec,
    pub discarded: IntCounterVec,
    pub parked: IntCounterVec,
    pub source_up: IntGaugeVec,
    pub source_last_success: IntGaugeVec,
    pub part_up: IntGaugeVec,
    pub slots: IntGaugeVec,
    pub consumer_lag: IntGauge,
    pub partitions: IntGauge,
    pub leases: IntGaugeVec,
    pub requests: IntCounterVec,
    pub budget_remaining: IntGaugeVec,
    pub rule_reloads: IntCounterVec,
    pub inventory: IntGaugeVec,
    pub alerts: IntCounterVec,
    pub deliveries: IntCounterVec,
    pub outbox_pending: IntGaugeVec,
    pub channel_up: IntGaugeVec,
    pub latency: HistogramVec,
    pub first_seen: IntCounterVec,
    pub lead: HistogramVec,
    pub funded_depth: IntGauge,
    pub trades: IntCounterVec,
    pub open_trades: IntGaugeVec,
    pub halted: IntGauge,
    pub spent: IntGaugeVec,
    pub caps: IntGaugeVec,
    pub mandate_expiry: IntGauge,
    pub refusals: IntCounterVec,
}

/// The names and labels are constants, so a failure here is a bug that any test run shows.
fn register<M: Collector + Clone + 'static>(metric: prometheus::Result<M>) -> M {
    let metric = metric.expect("a valid metric name");
    prometheus::register(Box::new(metric.clone())).expect("a unique metric name");
    metric
}

fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("slabscout")
}

fn counter(name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
    register(IntCounterVec::new(options(name, help), labels))
}

fn gauge(name: &str, help: &str, labels: &[&str]) -> IntGaugeVec {
    register(IntGaugeVec::new(options(name, help), labels))
}

/// A gauge with no labels.
fn single(name: &str, help: &str) -> IntGauge {
    register(IntGauge::with_opts(options(name, help)))
}

/// Its buckets double from `shortest`, in seconds.
fn histogram(name: &str, help: &str, label: &str, shortest: f64) -> HistogramVec {
    let buckets = exponential_buckets(shortest, 2.0, 18).expect("a first bucket above zero");
    let options = HistogramOpts::from(options(name, help)).buckets(buckets);
    register(HistogramVec::new(options, &[label]))
}

impl Metrics {
    fn register() -> Self {
        let metrics = Self {
            events: counter("events_total", "Observations put on the log", &["source"]),
            discarded: counter(
                "discarded_total",
                "Things discarded on purpose",
                &["reason"],
            ),
            parked: counter(
                "parked_total",
                "Records set aside because they could not be read",
                &["origin"],
            ),
            source_up: gauge(
                "source_up",
                "1 if the source's last read worked",
                &["source"],
            ),
            source_last_success: gauge(
                "source_last_success_timestamp_seconds",
                "When a read last worked",
                &["source"],
            ),
            part_up: gauge(
                "part_up",
                "1 if a part of the installation works, as this process sees it",
                &["part"],
            ),
            consumer_lag: single("consumer_lag", "Records that wait for this process's rules"),
            partitions: single("partitions", "Partitions that this process's rules own"),
            leases: gauge(
                "lease_held",
                "1 while this process does the work",
                &["work"],
            ),
            slots: gauge(
                "chain_slot",
                "The newest slot that the socket and the last snapshot showed",
                &["from"],
            ),
            requests: counter(
                "requests_total",
                "Requests to venues",
                &["venue", "outcome"],
            ),
            budget_remaining: gauge(
                "request_budget_remaining",
                "Requests left in the budget's window",
                &["budget"],
            ),
            rule_reloads: counter(
                "rule_reloads_total",
                "Attempts to load changed rule files",
                &["outcome"],
            ),
            inventory: gauge(
                "inventory",
                "How many rules, listings, bids, cards and parked records there are",
                &["item"],
            ),
            alerts: counter("alerts_total", "Alerts raised", &["type"]),
            deliveries: counter(
                "deliveries_total",
                "Delivery attempts",
                &["channel", "outcome"],
            ),
            outbox_pending: gauge(
                "outbox_pending",
                "Alerts waiting for a channel",
                &["channel"],
            ),
            channel_up: gauge(
                "channel_up",
                "1 if the channel's last delivery worked, in the replica that serves it",
                &["channel"],
            ),
            latency: histogram(
                "latency_seconds",
                "Time from an event's arrival to the end of a stage",
                "stage",
                0.000_25,
            ),
            first_seen: counter(
                "first_seen_total",
                "New asks, by the source that showed them first",
                &["source"],
            ),
            lead: histogram(
                "source_lead_seconds",
                "How long before another source this one showed an ask",
                "source",
                0.005,
            ),
            funded_depth: single("funded_bids_usdc", "The sum of all funded bids"),
            trades: counter("trades_total", "Trades that have ended", &["state"]),
            open_trades: gauge("trades_open", "Trades that have not ended", &["state"]),
            halted: single("trading_halted", "1 while trading is halted"),
            spent: gauge(
                "cap_used_usdc",
                "What counts against a 24-hour cap",
                &["cap"],
            ),
            caps: gauge(
                "cap_limit_usdc",
                "The 24-hour cap, or 0 while it is unknown",
                &["cap"],
            ),
            mandate_expiry: single(
                "mandate_expiry_timestamp_seconds",
                "When the signer's mandate ends, or 0 without one",
            ),
            refusals: counter("signer_refusals_total", "Refusals by the signer", &["kind"]),
        };
        for stage in ["matched", "delivered", "submitted"] {
            metrics.latency.with_label_values(&[stage]);
        }
        for reason in Discard::VARIANTS {
            metrics.discarded.with_label_values(&[reason.name()]);
        }
        metrics
    }
}

/// Counts something that is left out on purpose.
pub fn discarded(reason: Discard) {
    METRICS.discarded.with_label_values(&[reason.name()]).inc();
}

/// All metrics in Prometheus's text format.
pub fn render() -> String {
    LazyLock::force(&METRICS);
    TextEncoder::new()
        .encode_to_string(&prometheus::gather())
        .unwrap_or_default()
}
