//! A signed event in and a webhook out through Kafka and Postgres, beside the broker alone.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use rdkafka::{
    Offset, TopicPartitionList,
    admin::{AdminClient, NewTopic, TopicReplication},
    consumer::{Consumer, StreamConsumer},
    producer::{FutureProducer, FutureRecord},
};

use crate::{
    harness::{Broker, Cluster, eventually},
    measure::{Arrivals, FLOOD, PAUSE, SENDERS, SINGLES, report},
    webhook::{event, signed},
};

const TOPIC: &str = "bare";

/// What the broker does with nothing of ours around it.
struct Baseline {
    /// The median time from producing to consuming, in milliseconds.
    trip: f64,
    /// Messages a second.
    rate: f64,
}

/// Its clients have slabscout's settings.
async fn broker_alone(broker: &Broker) -> anyhow::Result<Baseline> {
    let admin: AdminClient<_> = broker.client().create()?;
    let topic = NewTopic::new(TOPIC, bus::PARTITIONS as i32, TopicReplication::Fixed(1));
    admin.create_topics([&topic], &Default::default()).await?;
    let producer: FutureProducer = broker
        .client()
        .set("enable.idempotence", "true")
        .set("linger.ms", "0")
        .create()?;
    let consumer: StreamConsumer = broker
        .client()
        .set("group.id", TOPIC)
        .set("enable.auto.commit", "false")
        .set("fetch.wait.max.ms", "100")
        .set("fetch.queue.backoff.ms", "10")
        .create()?;
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(TOPIC, 0, bus::PARTITIONS as i32 - 1);
    partitions.set_all_offsets(Offset::Beginning)?;
    consumer.assign(&partitions)?;
    let payload = event(0).to_string();
    let produce = async |number: usize| {
        let record = FutureRecord::<(), _>::to(TOPIC)
            .partition((number % bus::PARTITIONS as usize) as i32)
            .payload(&payload);
        match producer.send(record, Duration::from_secs(5)).await {
            Ok(_) => Ok(()),
            Err((error, _unsent)) => Err(error),
        }
    };

    let mut times = Vec::new();
    for number in 0..SINGLES {
        tokio::time::sleep(PAUSE).await;
        let started = Instant::now();
        tokio::try_join!(produce(number), consumer.recv())?;
        times.push(started.elapsed());
    }
    let trip = report("the broker alone, produced to consumed", times);

    let started = Instant::now();
    let produce_all = stream::iter(0..FLOOD)
        .map(&produce)
        .buffer_unordered(SENDERS)
        .try_collect::<()>();
    let consume_all = consumer
        .stream()
        .take(FLOOD)
        .map_ok(drop)
        .try_collect::<()>();
    tokio::try_join!(produce_all, consume_all)?;
    let rate = FLOOD as f64 / started.elapsed().as_secs_f64();
    println!("{:<52} {rate:.0} messages a second", "the broker alone");
    Ok(Baseline { trip, rate })
}

pub async fn run() -> anyhow::Result<()> {
    let mut arrivals = Arrivals::start().await?;
    let site = arrivals.site(sandbox::Options::default()).await;
    let cluster = Cluster::around(site).await;
    let site = &cluster.site;
    let baseline = broker_alone(&cluster.broker).await?;

    let [ingest, rules, notifier] = cluster.start(["ingest", "rules", "notifier"]).await;
    eventually("the partitions", async || {
        cluster.metric(&rules, "partitions").await == f64::from(bus::PARTITIONS)
    })
    .await;
    let mut times = Vec::new();
    for number in 0..SINGLES {
        times.push(arrivals.time(signed(site, number)).await?);
    }
    let median = report("slabscout, as three processes", times);

    let requests = (SINGLES..SINGLES + FLOOD)
        .map(|number| signed(site, number))
        .collect();
    let processes = [&ingest.process, &rules.process, &notifier.process];
    let flood = arrivals.flood("slabscout", &processes, requests).await?;
    println!(
        "slabscout takes {:+.1} ms on one trip through the broker and {:+.1} ms on two, at {:.0}% \
         of its rate",
        median - baseline.trip,
        median - 2.0 * baseline.trip,
        flood.rate / baseline.rate * 100.0
    );
    Ok(())
}
