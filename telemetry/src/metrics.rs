//! Every metric, in one place. Labels come from closed sets or from the configuration, never from outside text.

use std::sync::LazyLock;

use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, TextEncoder, core::Collector,
    exponential_buckets,
};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::register);

pub struct Metrics {
    pub events: IntCounterVec,
    pub discarded: IntCounterVec,
    pub parked: IntCounterVec,
    pub source_up: IntGaugeVec,
    pub source_last_success: IntGaugeVec,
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
    pub latency: HistogramVec,
}

/// The names and labels are constants, so a failure here is a bug that any test run shows.
fn register<M: Collector + Clone + 'static>(metric: prometheus::Result<M>) -> M {
    let metric = metric.expect("a valid metric name");
    prometheus::register(Box::new(metric.clone())).expect("a unique metric name");
    metric
}

fn counter(name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
    register(IntCounterVec::new(Opts::new(name, help).namespace("slabscout"), labels))
}

fn gauge(name: &str, help: &str, labels: &[&str]) -> IntGaugeVec {
    register(IntGaugeVec::new(Opts::new(name, help).namespace("slabscout"), labels))
}

impl Metrics {
    fn register() -> Self {
        let latency = exponential_buckets(0.000_25, 2.0, 18).and_then(|buckets| {
            let help = "Time from an event's arrival to the end of a stage";
            HistogramVec::new(
                HistogramOpts::new("latency_seconds", help).namespace("slabscout").buckets(buckets),
                &["stage"],
            )
        });
        let metrics = Self {
            events: counter("events_total", "Observations put on the log", &["source"]),
            discarded: counter("discarded_total", "Things discarded on purpose", &["reason"]),
            parked: counter("parked_total", "Records set aside because they could not be read", &["origin"]),
            source_up: gauge("source_up", "1 if the source's last read worked", &["source"]),
            source_last_success: gauge("source_last_success_timestamp_seconds", "When a read last worked", &["source"]),
            consumer_lag: gauge("consumer_lag", "Records that wait for this process's rules", &[])
                .with_label_values::<&str>(&[]),
            partitions: gauge("partitions", "Partitions that this process's rules own", &[])
                .with_label_values::<&str>(&[]),
            leases: gauge("lease_held", "1 while this process does the work", &["work"]),
            slots: gauge("chain_slot", "The newest slot that the socket and the last snapshot showed", &["from"]),
            requests: counter("requests_total", "Requests to venues", &["venue", "outcome"]),
            budget_remaining: gauge("request_budget_remaining", "Requests left in the budget's window", &["budget"]),
            rule_reloads: counter("rule_reloads_total", "Attempts to load changed rule files", &["outcome"]),
            inventory: gauge(
                "inventory",
                "How many rules, listings, bids, cards and parked records there are",
                &["item"],
            ),
            alerts: counter("alerts_total", "Alerts raised", &["type"]),
            deliveries: counter("deliveries_total", "Delivery attempts", &["channel", "outcome"]),
            outbox_pending: gauge("outbox_pending", "Alerts waiting for a channel", &["channel"]),
            latency: register(latency),
        };
        for reason in Discard::ALL {
            metrics.discarded.with_label_values(&[reason.name()]);
        }
        metrics
    }
}

macro_rules! discards {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// Why something was discarded on purpose.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Discard {
            $($(#[$doc])* $variant,)*
        }

        impl Discard {
            const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

discards! {
    /// An event type that this release does not read.
    UnknownType = "unknown_type",
    BadSignature = "bad_signature",
    OtherCurrency = "other_currency",
    OtherMarketplace = "other_marketplace",
    /// A listing whose card has moved to another owner.
    SellerNotOwner = "seller_not_owner",
    /// An old ask that a later event of the same backlog replaces.
    Superseded = "superseded",
    /// Older than what the book holds.
    Stale = "stale",
    /// It contradicts the chain, which is healthy.
    Outranked = "outranked",
    /// An account of the program that is not a listing, an offer, an escrow or the market.
    UnknownAccount = "unknown_account",
    /// An account with a wrong size, owner or address, or an offer with an implausible expiry.
    BadAccount = "bad_account",
    OtherCollection = "other_collection",
    /// Its accounts are read again in its place.
    UnknownInstruction = "unknown_instruction",
    /// A transaction that could not be fetched in time. The next snapshot finds what it closed.
    UnreadTransaction = "unread_transaction",
    /// The book already holds it.
    Duplicate = "duplicate",
}

impl Discard {
    pub fn count(self) {
        METRICS.discarded.with_label_values(&[self.name()]).inc();
    }
}

/// All metrics in Prometheus's text format.
pub fn render() -> String {
    LazyLock::force(&METRICS);
    TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap_or_default()
}
