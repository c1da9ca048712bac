//! The log as a table in the store, for a pipeline in one process.
//!
//! A reader that keeps up gets each record from memory while it is being synced, so the rules never
//! wait for the disk. Only the writer's acknowledgement does.

use std::{collections::VecDeque, sync::Arc};

use async_trait::async_trait;
use store::{Confirmation, LogRow, PendingWrite, Store};
use telemetry::METRICS;
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot, watch},
};

use crate::{Bus, BusError, BusMessage, Outgoing, PARTITIONS, Record, Result, Subscription};

pub const STREAM: &str = "embedded";
const READ_BATCH: u32 = 1024;
/// Writers wait once this many appends are queued.
const QUEUED_APPENDS: usize = 256;
/// This many durable records stay in memory, for a reader that is a little behind.
const RECENT_RECORDS: i64 = 1024;

struct Append {
    rows: Arc<[LogRow]>,
    confirmation: Confirmation,
    writer: oneshot::Sender<Result<()>>,
}

#[derive(Default)]
struct Tail {
    /// The offset after the last durable record.
    end: i64,
    /// Offsets are spent even if their write fails, since it may have landed.
    next_offset: i64,
    /// The newest appends, each under its first offset.
    recent: VecDeque<(i64, Arc<[LogRow]>, PendingWrite)>,
    /// Sources then send the same events again and again, so none is shown before it has landed.
    is_failing: bool,
}

impl Tail {
    /// The appends that follow on from `offset` with no gap.
    fn from(&self, mut offset: i64) -> impl Iterator<Item = (&[LogRow], &PendingWrite)> {
        let later = self
            .recent
            .range(self.recent.partition_point(|(first, ..)| *first < offset)..);
        later.map_while(move |(first, rows, write)| {
            (std::mem::replace(&mut offset, first + rows.len() as i64) == *first)
                .then_some((&**rows, write))
        })
    }
}

pub struct EmbeddedLog {
    store: Store,
    appends: mpsc::Sender<Append>,
    tail: watch::Sender<Tail>,
}

impl EmbeddedLog {
    /// Only one process may write, since offsets are handed out in memory. Its writer runs on
    /// `runtime`.
    pub async fn open(store: Store, runtime: &Handle) -> Result<Self> {
        let ((appends, queue), end) = (
            mpsc::channel(QUEUED_APPENDS),
            store.next_log_offset(STREAM).await?,
        );
        let tail = watch::Sender::new(Tail {
            end,
            next_offset: end,
            ..Tail::default()
        });
        runtime.spawn(write_appends(store.clone(), queue, tail.clone()));
        Ok(Self {
            store,
            appends,
            tail,
        })
    }
}

/// Everything that queued up during one sync shares the next.
async fn write_appends(store: Store, mut queue: mpsc::Receiver<Append>, tail: watch::Sender<Tail>) {
    let mut group = Vec::new();
    while queue.recv_many(&mut group, QUEUED_APPENDS).await > 0 {
        if group.len() == 1 {
            // Its alert goes out first.
            tokio::task::yield_now().await;
        }
        let rows: Vec<_> = group.iter().flat_map(|append| &*append.rows).collect();
        let result = store.append_log(&rows).await.map_err(BusError::from);
        tail.send_modify(|tail| {
            tail.is_failing = result.is_err();
            tail.end = rows
                .last()
                .filter(|_| result.is_ok())
                .map_or(tail.end, |row| row.offset + 1);
            while tail
                .recent
                .pop_front_if(|(first, ..)| *first < tail.end - RECENT_RECORDS)
                .is_some()
            {}
        });
        for Append {
            confirmation,
            writer,
            ..
        } in group.drain(..)
        {
            if result.is_ok() {
                confirmation.confirm();
            }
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
        if records.is_empty() {
            return Ok(());
        }
        let (place, (writer, written)) = (
            self.appends.reserve().await.map_err(|_| BusError::Closed)?,
            oneshot::channel(),
        );
        self.tail.send_modify(|tail| {
            let (first, confirmation) = (tail.next_offset, Confirmation::default());
            let row = |(
                offset,
                Outgoing {
                    partition, payload, ..
                },
            )| LogRow {
                offset,
                partition,
                payload,
            };
            let rows: Arc<[_]> = (first..).zip(records).map(row).collect();
            tail.next_offset += rows.len() as i64;
            tail.recent
                .extend((!tail.is_failing).then(|| (first, rows.clone(), confirmation.pending())));
            // Under the tail's lock, so that the queue is in the order of the offsets.
            place.send(Append {
                rows,
                confirmation,
                writer,
            });
        });
        written.await.map_err(|_| BusError::Closed)?
    }

    async fn end(&self, _: u32) -> Result<i64> {
        Ok(self.tail.borrow().end)
    }

    async fn subscribe(&self) -> Result<Box<dyn Subscription>> {
        let (store, tail, unread_from) = (
            self.store.clone(),
            self.tail.subscribe(),
            self.tail.borrow().next_offset,
        );
        Ok(Box::new(Reader {
            store,
            tail,
            unread_from,
            position: None,
            starts: Vec::new(),
        }))
    }

    async fn history(&self) -> Result<crate::History> {
        let ((sender, history), store, end) =
            (mpsc::channel(2), self.store.clone(), self.tail.borrow().end);
        tokio::spawn(async move {
            let mut position = 0;
            while position < end {
                let rows = store
                    .read_log(position, READ_BATCH)
                    .await
                    .map_err(BusError::from);
                position = rows
                    .iter()
                    .flatten()
                    .last()
                    .map_or(end, |row| row.offset + 1);
                if sender
                    .send(rows.map(|rows| rows.iter().map(record).collect()))
                    .await
                    .is_err()
                {
                    break;
                }
            }
        });
        Ok(history)
    }

    async fn check(&self) -> Result<()> {
        if self.appends.is_closed() {
            Err(BusError::Closed)
        } else {
            Ok(())
        }
    }
}

fn record(row: &LogRow) -> Record {
    Record {
        partition: row.partition,
        offset: row.offset,
        payload: row.payload.as_bytes().into(),
    }
}

struct Reader {
    store: Store,
    tail: watch::Receiver<Tail>,
    /// An earlier subscription may have had the records before this one.
    unread_from: i64,
    /// The next offset to read. Unknown until the consumer has said where to resume.
    position: Option<i64>,
    starts: Vec<(u32, i64)>,
}

#[async_trait]
impl Subscription for Reader {
    async fn next(&mut self) -> Result<BusMessage> {
        let Some(position) = self.position else {
            return Ok(BusMessage::Assigned((0..PARTITIONS).collect()));
        };
        let is_early =
            |tail: &Tail| position >= self.unread_from && tail.from(position).next().is_some();
        let end = {
            let tail = self
                .tail
                .wait_for(|tail| tail.end > position || is_early(tail))
                .await
                .map_err(|_| BusError::Closed)?;
            if is_early(&tail) {
                let (mut records, mut writes) = (Vec::new(), Vec::new());
                for (rows, write) in tail.from(position) {
                    records.extend(rows.iter().map(record));
                    writes.push(write.clone());
                }
                self.position = Some(position + records.len() as i64);
                return Ok(BusMessage::Early(records, writes));
            }
            tail.end
        };
        let rows = self.store.read_log(position, READ_BATCH).await?;
        self.position = Some(rows.last().map_or(end, |row| row.offset + 1));
        let is_unread = |row: &&LogRow| {
            self.starts
                .iter()
                .any(|(partition, start)| *partition == row.partition && row.offset >= *start)
        };
        Ok(BusMessage::Records(
            rows.iter().filter(is_unread).map(record).collect(),
        ))
    }

    fn resume(&mut self, offsets: &[(u32, i64)]) -> Result<()> {
        self.position = offsets.iter().map(|(_, offset)| *offset).min();
        self.starts = offsets.to_vec();
        Ok(())
    }

    fn committed(&mut self, _: &[(u32, i64)]) {
        METRICS
            .consumer_lag
            .set((self.tail.borrow().end - self.position.unwrap_or_default()).max(0));
    }

    fn has_backlog(&self) -> bool {
        self.position
            .is_none_or(|position| position < self.tail.borrow().end)
    }
}
