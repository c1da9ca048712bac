//! The log as Kafka topics, for replicated processes.

mod consumer;
mod history;
mod settings;

use std::{fmt::Display, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use rdkafka::{
    ClientContext,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode},
    producer::{FutureProducer, FutureRecord, Producer},
};
pub use settings::Settings;

use crate::{Bus, BusError, History, Outgoing, Outlet, PARTITIONS, Result, Subscription};

const EVENTS: &str = "market-events";
const ALERTS: &str = "alerts";
const DEAD_LETTERS: &str = "dead-letters";
/// For the topics that only outside readers use.
const OUTLET_RETENTION: Duration = Duration::from_hours(30 * 24);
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
            *self.0.lock() = Some(market::text::excerpt(reason, 300));
        }
    }
}

impl LastError {
    fn explain(&self, error: impl Display) -> BusError {
        let message = match self.0.lock().as_deref() {
            Some(reason) => format!("{error}. Its last error was: {reason}. Check [kafka]"),
            None => error.to_string(),
        };
        BusError::Kafka(message)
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
        let found = kafka
            .create_if_missing(EVENTS, PARTITIONS, retention)
            .await?;
        if found != PARTITIONS as usize {
            let name = &kafka.events;
            return Err(BusError::Kafka(format!(
                "topic {name} has {found} partitions and needs {PARTITIONS}. Create it again, or \
                 change `prefix`"
            )));
        }
        for outlet in [ALERTS, DEAD_LETTERS] {
            kafka.create_if_missing(outlet, 1, OUTLET_RETENTION).await?;
        }
        Ok(kafka)
    }

    /// Returns how many partitions the topic has.
    async fn create_if_missing(
        &self,
        topic: &str,
        partitions: u32,
        retention: Duration,
    ) -> Result<usize> {
        let name = self.topic(topic);
        let found = self.partitions_of(&name).await?;
        if found > 0 {
            return Ok(found);
        }
        self.create(&name, partitions, retention).await?;
        Ok(partitions as usize)
    }

    fn topic(&self, name: &str) -> String {
        format!("{}.{name}", self.settings.prefix)
    }

    /// An idempotent producer that has lost its place with the broker is finished, so it is
    /// replaced.
    fn producer(&self) -> Result<FutureProducer<LastError>> {
        let mut producer = self.producer.lock();
        if producer.client().fatal_error().is_some() {
            *producer = new_producer(&self.settings, &self.last_error)?;
        }
        Ok(producer.clone())
    }

    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(FutureProducer<LastError>) -> KafkaResult<T> + Send + 'static,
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
            let topic = metadata.topics().iter().find(|topic| topic.name() == name);
            Ok(topic.map_or(0, |topic| topic.partitions().len()))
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
        // -1 asks for the broker's default.
        let copies = self.settings.replication.map_or(-1, i32::from);
        let retention = retention.as_millis().to_string();
        let topic = NewTopic::new(name, partitions as i32, TopicReplication::Fixed(copies))
            .set("retention.ms", &retention);
        let options = AdminOptions::new()
            .request_timeout(Some(ANSWER_LIMIT * 2))
            .operation_timeout(Some(ANSWER_LIMIT));
        let mut outcomes = admin
            .create_topics([&topic], &options)
            .await
            .map_err(|error| failed(&error))?;
        match outcomes.pop() {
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
            let delivery = delivery.map_err(|error| self.last_error.explain(error))?;
            let delivered = delivery.await.map_err(|_| BusError::Closed)?;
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
            let client = producer.client();
            let (_, end) = client.fetch_watermarks(&topic, partition as i32, ANSWER_LIMIT)?;
            Ok(end)
        })
        .await
    }

    async fn relay(&self, outlet: Outlet, key: &str, payload: &str) -> Result<()> {
        let topic = match outlet {
            Outlet::Alerts => self.topic(ALERTS),
            Outlet::DeadLetters => self.topic(DEAD_LETTERS),
        };
        let payload = &payload[..payload.floor_char_boundary(LARGEST_RELAY)];
        let record = FutureRecord::to(&topic).key(key).payload(payload);
        self.send(std::iter::once(record)).await
    }

    async fn subscribe(&self) -> Result<Box<dyn Subscription>> {
        let reader = consumer::Reader::start(&self.settings, &self.events)
            .map_err(|error| self.last_error.explain(error))?;
        Ok(Box::new(reader))
    }

    async fn history(&self) -> Result<History> {
        let (sender, history) = tokio::sync::mpsc::channel(2);
        let settings = self.settings.clone();
        let topic = self.events.clone();
        std::thread::spawn(move || {
            if let Err(error) = history::read(&settings, &topic, &sender) {
                let _ = sender.blocking_send(Err(BusError::Kafka(error.to_string())));
            }
        });
        Ok(history)
    }

    async fn check(&self) -> Result<()> {
        self.end(0).await?;
        Ok(())
    }
}
