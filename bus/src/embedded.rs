//! The log as a table in the store, for a pipeline in one process.
//!
//! A reader that keeps up gets each group of records from memory while it is being synced, so the rules never wait
//! for the disk. Only the writer's acknowledgement does.

use std::sync::Arc;

use async_trait::async_trait;
use store::{Confirmation, LogRow, PendingWrite, Store};
use telemetry::METRICS;
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot, watch},
};

use crate::{Bus, BusError, Delivery, Outgoing, PARTITIONS, Record, Result, Subscription};

pub const STREAM: &str = "embedded";
const READ_BATCH: u32 = 1024;
/// Writers wait once this many appends are queued.
const QUEUED_APPENDS: usize = 256;

type Append = (Vec<Outgoing>, oneshot::Sender<Result<()>>);

#[derive(Clone)]
struct Tail {
    /// The offset after the last durable record.
    end: i64,
    /// The newest group of records, unless the write before it failed.
    latest: Option<(Arc<[LogRow]>, PendingWrite)>,
}

pub struct EmbeddedLog {
    store: Store,
    appends: mpsc::Sender<Append>,
    tail: watch::Receiver<Tail>,
}

impl EmbeddedLog {
    /// Only one process may write, since offsets are handed out in memory. Its writer runs on `runtime`.
    pub async fn open(store: Store, runtime: &Handle) -> Result<Self> {
        let (appends, queue) = mpsc::channel(QUEUED_APPENDS);
        let (written, tail) = watch::channel(Tail { end: store.next_log_offset(STREAM).await?, latest: None });
        runtime.spawn(write_appends(store.clone(), queue, written));
        Ok(Self { store, appends, tail })
    }
}

/// Everything that queued up during one sync shares the next.
async fn write_appends(store: Store, mut queue: mpsc::Receiver<Append>, tail: watch::Sender<Tail>) {
    let (mut next_offset, mut group, mut is_healthy) = (tail.borrow().end, Vec::new(), true);
    while queue.recv_many(&mut group, QUEUED_APPENDS).await > 0 {
        let (records, writers): (Vec<_>, Vec<_>) = group.drain(..).unzip();
        let rows: Arc<[_]> = (next_offset..)
            .zip(records.into_iter().flatten())
            .map(|(offset, Outgoing { partition, payload, .. })| LogRow { offset, partition, payload })
            .collect();
        // Offsets are spent even if the write fails, since it may have landed.
        next_offset += rows.len() as i64;
        let confirmation = Confirmation::default();
        // While writes fail, sources send the same events again and again, and each would alert again.
        tail.send_modify(|tail| tail.latest = is_healthy.then(|| (rows.clone(), confirmation.pending())));
        // The alert goes out first.
        tokio::task::yield_now().await;
        let result = store.append_log(&rows).await.map_err(BusError::from);
        is_healthy = result.is_ok();
        if is_healthy {
            confirmation.confirm();
            tail.send_modify(|tail| tail.end = next_offset);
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
        Ok(self.tail.borrow().end)
    }

    async fn subscribe(&self) -> Result<Box<dyn Subscription>> {
        let newest = self.tail.borrow().latest.as_ref().and_then(|(rows, _)| Some(rows.last()?.offset));
        Ok(Box::new(Reader {
            store: self.store.clone(),
            tail: self.tail.clone(),
            position: None,
            starts: Vec::new(),
            read_before: newest,
        }))
    }

    async fn history(&self) -> Result<crate::History> {
        let (sender, history) = mpsc::channel(2);
        let mut reader = Reader {
            store: self.store.clone(),
            tail: watch::channel(Tail { end: self.tail.borrow().end, latest: None }).1,
            read_before: None,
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
    tail: watch::Receiver<Tail>,
    /// An earlier subscription may have had the records up to this one.
    read_before: Option<i64>,
    /// The next offset to read. Unknown until the consumer has said where to resume.
    position: Option<i64>,
    starts: Vec<(u32, i64)>,
}

#[async_trait]
impl Subscription for Reader {
    async fn next(&mut self) -> Result<Delivery> {
        let Some(position) = self.position else { return Ok(Delivery::Assigned((0..PARTITIONS).collect())) };
        let is_next = |rows: &[LogRow]| {
            Some(position) > self.read_before && rows.first().is_some_and(|row| row.offset == position)
        };
        let has_more = |tail: &Tail| tail.end > position || tail.latest.as_ref().is_some_and(|(rows, _)| is_next(rows));
        let Tail { end, latest } = self.tail.wait_for(has_more).await.map_err(|_| BusError::Closed)?.clone();
        let (rows, write) = match latest.filter(|(rows, _)| is_next(rows)) {
            Some((rows, write)) => (rows, Some(write)),
            None => (self.store.read_log(position, READ_BATCH).await?.into(), None),
        };
        self.position = Some(rows.last().map_or(end, |row| row.offset + 1));
        let is_unread = |row: &&LogRow| {
            self.starts.iter().any(|(partition, start)| *partition == row.partition && row.offset >= *start)
        };
        let record = |row: &LogRow| Record {
            partition: row.partition,
            offset: row.offset,
            payload: row.payload.as_bytes().into(),
        };
        let records = rows.iter().filter(is_unread).map(record).collect();
        Ok(match write {
            Some(write) => Delivery::Early(records, write),
            None => Delivery::Records(records),
        })
    }

    fn resume(&mut self, offsets: &[(u32, i64)]) -> Result<()> {
        self.position = offsets.iter().map(|(_, offset)| *offset).min();
        self.starts = offsets.to_vec();
        Ok(())
    }

    fn committed(&mut self, _: &[(u32, i64)]) {
        METRICS.consumer_lag.set((self.tail.borrow().end - self.position.unwrap_or_default()).max(0));
    }

    fn has_backlog(&self) -> bool {
        self.position.is_none_or(|position| position < self.tail.borrow().end)
    }
}
