//! The log as a table in the store, for a pipeline in one process.

use async_trait::async_trait;
use store::{LogRow, Store};
use telemetry::METRICS;
use tokio::sync::{mpsc, oneshot, watch};

use crate::{Bus, BusError, Delivery, Outgoing, PARTITIONS, Record, Result, Subscription};

pub const STREAM: &str = "embedded";
const READ_BATCH: u32 = 1024;
/// Writers wait once this many appends are queued.
const QUEUED_APPENDS: usize = 256;

type Append = (Vec<Outgoing>, oneshot::Sender<Result<()>>);

pub struct EmbeddedLog {
    store: Store,
    appends: mpsc::Sender<Append>,
    /// The offset after the last durable record.
    end: watch::Receiver<i64>,
}

impl EmbeddedLog {
    /// Only one process may write, since offsets are handed out in memory.
    pub async fn open(store: Store) -> Result<Self> {
        let (appends, queue) = mpsc::channel(QUEUED_APPENDS);
        let (written, end) = watch::channel(store.next_log_offset(STREAM).await?);
        tokio::spawn(write_appends(store.clone(), queue, written));
        Ok(Self { store, appends, end })
    }
}

/// Everything that queued up during one sync shares the next.
async fn write_appends(store: Store, mut queue: mpsc::Receiver<Append>, end: watch::Sender<i64>) {
    let mut next_offset = *end.borrow();
    let mut group = Vec::new();
    while queue.recv_many(&mut group, QUEUED_APPENDS).await > 0 {
        let (records, writers): (Vec<_>, Vec<_>) = group.drain(..).unzip();
        let rows: Vec<_> = (next_offset..)
            .zip(records.into_iter().flatten())
            .map(|(offset, Outgoing { partition, payload, .. })| LogRow { offset, partition, payload })
            .collect();
        // Offsets are spent even if the write fails, since it may have landed.
        next_offset += rows.len() as i64;
        let result = store.append_log(&rows).await.map_err(BusError::from);
        if result.is_ok() {
            end.send_replace(next_offset);
        }
        for writer in writers {
            // A writer that stopped waiting has acknowledged nothing.
            let _ = writer.send(result.clone());
        }
    }
}

#[async_trait]
impl Bus for EmbeddedLog {
    fn stream(&self) -> &str {
        STREAM
    }

    async fn append(&self, records: Vec<Outgoing>) -> Result<()> {
        let (writer, written) = oneshot::channel();
        self.appends.send((records, writer)).await.map_err(|_| BusError::Closed)?;
        written.await.map_err(|_| BusError::Closed)?
    }

    async fn end(&self, _: u32) -> Result<i64> {
        Ok(*self.end.borrow())
    }

    async fn subscribe(&self) -> Result<Box<dyn Subscription>> {
        Ok(Box::new(Reader { store: self.store.clone(), end: self.end.clone(), position: None, starts: Vec::new() }))
    }

    async fn history(&self) -> Result<crate::History> {
        let (sender, history) = mpsc::channel(2);
        let mut reader = Reader {
            store: self.store.clone(),
            end: watch::channel(*self.end.borrow()).1,
            position: Some(0),
            starts: (0..PARTITIONS).map(|partition| (partition, 0)).collect(),
        };
        tokio::spawn(async move {
            while reader.has_backlog() {
                let records = reader
                    .next()
                    .await
                    .map(|delivery| if let Delivery::Records(records) = delivery { records } else { Vec::new() });
                let has_failed = records.is_err();
                if sender.send(records).await.is_err() || has_failed {
                    break;
                }
            }
        });
        Ok(history)
    }

    async fn check(&self) -> Result<()> {
        if self.appends.is_closed() { Err(BusError::Closed) } else { Ok(()) }
    }
}

struct Reader {
    store: Store,
    end: watch::Receiver<i64>,
    /// The next offset to read. Unknown until the consumer has said where to resume.
    position: Option<i64>,
    starts: Vec<(u32, i64)>,
}

#[async_trait]
impl Subscription for Reader {
    async fn next(&mut self) -> Result<Delivery> {
        let Some(position) = self.position else { return Ok(Delivery::Assigned((0..PARTITIONS).collect())) };
        let end = *self.end.wait_for(|end| *end > position).await.map_err(|_| BusError::Closed)?;
        let rows = self.store.read_log(position, READ_BATCH).await?;
        self.position = Some(rows.last().map_or(end, |row| row.offset + 1));
        let is_unread = |row: &LogRow| {
            self.starts.iter().any(|(partition, start)| *partition == row.partition && row.offset >= *start)
        };
        let record =
            |row: LogRow| Record { partition: row.partition, offset: row.offset, payload: row.payload.into_bytes() };
        Ok(Delivery::Records(rows.into_iter().filter(is_unread).map(record).collect()))
    }

    fn resume(&mut self, offsets: &[(u32, i64)]) -> Result<()> {
        self.position = offsets.iter().map(|(_, offset)| *offset).min();
        self.starts = offsets.to_vec();
        Ok(())
    }

    fn committed(&mut self, _: &[(u32, i64)]) {
        METRICS.consumer_lag.set(*self.end.borrow() - self.position.unwrap_or_default());
    }

    fn has_backlog(&self) -> bool {
        self.position.is_none_or(|position| position < *self.end.borrow())
    }
}
