//! The log as Kafka topics, for replicated processes.

mod consumer;
mod history;
mod settings;

use std::{
    fmt::Display,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use rdkafka::{
    ClientContext,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    error::{KafkaError, RDKafkaErrorCode},
    producer::{FutureProducer, FutureRecord, Producer},
};
pub use settings::Settings;

use crate::{Bus, BusError, Outgoing, Outlet, PARTITIONS, Result, Subscription};

const EVENTS: &str = "market-events";
const ALERTS: &str = "alerts";
const DEAD_LETTERS: &str = "dead-letters";
const ANSWER_LIMIT: Duration = Duration::from_secs(5);
/// Of a malformed record that is relayed, well under a broker's default limit. The store keeps the
/// whole.
const LARGEST_RELAY: usize = 900_000;

/// librdkafka reports why it cannot connect only here. A call just times out.
#[derive(Clone, Default)]
struct LastError(Arc<Mutex<Option<String>>>);

impl ClientContext for LastError {
    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) =
                Some(market::text::excerpt(reason, 300));
        }
    }
}

impl LastError {
    fn explain(&self, error: impl Display) -> BusError {
        let reason = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        BusError::Kafka(reason.map_or_else(
            || error.to_string(),
            |reason| format!("{error}. Its last error was: {reason}. Check [kafka]"),
        ))
    }
}

pub struct Kafka {
    settings: Settings,
    events: String,
    producer: Mutex<FutureProducer<LastError>>,
    last_error: LastError,
}

fn new_producer(settings: &Settings, last_error: &LastError) -> Result<FutureProducer<LastError>> {
    let own = [
        ("enable.idempotence", "true"),
        ("linger.ms", "0"),
        ("message.timeout.ms", "8000"),
    ];
    settings
        .client(&own)
        .create_with_context(last_error.clone())
        .map_err(|error| last_error.explain(error))
}

impl Kafka {
    /// Creates the topics that are missing, with this retention for market events.
    pub async fn open(settings: Settings, retention: Duration) -> Result<Self> {
        let last_error = LastError::default();
        let producer = Mutex::new(new_producer(&settings, &last_error)?);
        let kafka = Self {
            events: format!("{}.{EVENTS}", settings.prefix),
            settings,
            producer,
            last_error,
        };
        let month = Duration::from_hours(30 * 24);
        for (topic, partitions, retention) in [
            (EVENTS, PARTITIONS, retention),
            (ALERTS, 1, month),
            (DEAD_LETTERS, 1, month),
        ] {
            let name = kafka.topic(topic);
            match kafka.partitions_of(&name).await? {
                0 => kafka.create(&name, partitions, retention).await?,
                found if topic == EVENTS && found != PARTITIONS as usize => {
                    let why = format!(
                        "topic {name} has {found} partitions and needs {PARTITIONS}. Create it \
                         again, or change `prefix`"
                    );
                    return Err(BusError::Kafka(why));
                }
                _ => {}
            }
        }
        Ok(kafka)
    }

    fn topic(&self, name: &str) -> String {
        format!("{}.{name}", self.settings.prefix)
    }

    /// An idempotent producer that has lost its place with the broker is finished, so it is
    /// replaced.
    fn producer(&self) -> Result<FutureProducer<LastError>> {
        let mut producer = self.producer.lock().unwrap_or_else(PoisonError::into_inner);
        if producer.client().fatal_error().is_some() {
            *producer = new_producer(&self.settings, &self.last_error)?;
        }
        Ok(producer.clone())
    }

    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(FutureProducer<LastError>) -> rdkafka::error::KafkaResult<T>
        + Send
        + 'static,
    ) -> Result<T> {
        let producer = self.producer()?;
        let answer = tokio::task::spawn_blocking(move || question(producer))
            .await
            .map_err(|_| BusError::Closed)?;
        answer.map_err(|error| self.last_error.explain(error))
    }

    /// It asks about all topics, because a broker may create one that is named, with the wrong
    /// partitions.
    async fn partitions_of(&self, name: &str) -> Result<usize> {
        let name = name.to_owned();
        self.ask(move |producer| {
            let metadata = producer.client().fetch_metadata(None, ANSWER_LIMIT)?;
            Ok(metadata
                .topics()
                .iter()
                .find(|topic| topic.name() == name)
                .map_or(0, |topic| topic.partitions().len()))
        })
        .await
    }

    async fn create(&self, name: &str, partitions: u32, retention: Duration) -> Result<()> {
        let failed = |error: &dyn Display| {
            self.last_error
                .explain(format_args!("cannot create topic {name}: {error}"))
        };
        let admin: AdminClient<_> = self
            .settings
            .client(&[])
            .create_with_context(self.last_error.clone())
            .map_err(|error| failed(&error))?;
        let (copies, retention) = (
            self.settings.replication.map_or(-1, i32::from),
            retention.as_millis().to_string(),
        );
        let topic = NewTopic::new(name, partitions as i32, TopicReplication::Fixed(copies))
            .set("retention.ms", &retention);
        let options = AdminOptions::new()
            .request_timeout(Some(ANSWER_LIMIT * 2))
            .operation_timeout(Some(ANSWER_LIMIT));
        match admin
            .create_topics([&topic], &options)
            .await
            .map_err(|error| failed(&error))?
            .pop()
        {
            // Another replica was quicker.
            Some(Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists))) | None => Ok(()),
            Some(Err((_, code))) => Err(failed(&code)),
        }
    }

    /// All are queued before any is awaited, which keeps their order.
    async fn send<'a>(
        &self,
        records: impl Iterator<Item = FutureRecord<'a, str, str>>,
    ) -> Result<()> {
        let producer = self.producer()?;
        let queued: Vec<_> = records
            .map(|record| producer.send_result(record).map_err(|(error, _)| error))
            .collect();
        for delivery in queued {
            let delivered = delivery
                .map_err(|error| self.last_error.explain(error))?
                .await
                .map_err(|_| BusError::Closed)?;
            delivered.map_err(|(error, _)| self.last_error.explain(error))?;
        }
        Ok(())
    }
}

#[async_trait]
impl Bus for Kafka {
    fn stream(&self) -> &str {
        &self.events
    }

    async fn append(&self, records: Vec<Outgoing>) -> Result<()> {
        let keys: Vec<_> = records
            .iter()
            .map(|record| record.key.map(|key| key.to_string()))
            .collect();
        let mut outgoing = Vec::new();
        for (record, key) in records.iter().zip(&keys) {
            let unkeyed = FutureRecord::to(&self.events)
                .partition(record.partition as i32)
                .payload(record.payload.as_str());
            outgoing.push(FutureRecord {
                key: key.as_deref(),
                ..unkeyed
            });
        }
        self.send(outgoing.into_iter()).await
    }

    async fn end(&self, partition: u32) -> Result<i64> {
        let topic = self.events.clone();
        self.ask(move |producer| {
            Ok(producer
                .client()
                .fetch_watermarks(&topic, partition as i32, ANSWER_LIMIT)?
                .1)
        })
        .await
    }

    async fn relay(&self, outlet: Outlet, key: &str, payload: &str) -> Result<()> {
        let topic = self.topic(if let Outlet::Alerts = outlet {
            ALERTS
        } else {
            DEAD_LETTERS
        });
        let payload = &payload[..payload.floor_char_boundary(LARGEST_RELAY)];
        self.send([FutureRecord::to(&topic).key(key).payload(payload)].into_iter())
            .await
    }

    async fn subscribe(&self) -> Result<Box<dyn Subscription>> {
        let reader = consumer::Reader::start(&self.settings, &self.events)
            .map_err(|error| self.last_error.explain(error))?;
        Ok(Box::new(reader))
    }

    async fn history(&self) -> Result<crate::History> {
        let ((sender, history), settings, topic) = (
            tokio::sync::mpsc::channel(2),
            self.settings.clone(),
            self.events.clone(),
        );
        std::thread::spawn(move || {
            if let Err(error) = history::read(&settings, &topic, &sender) {
                let _ = sender.blocking_send(Err(BusError::Kafka(error.to_string())));
            }
        });
        Ok(history)
    }

    async fn check(&self) -> Result<()> {
        self.end(0).await.map(drop)
    }
}
