//! The log as a table in the store, for a pipeline in one process.
//!
//! A reader that keeps up gets each record from memory, and runs the rules on it while it is being
//! synced. The record comes with a [`PendingWrite`], and nothing may leave for the outside before
//! that write has landed: if it fails, an alert would have gone out that is on no record.

use std::{collections::VecDeque, sync::Arc};

use async_trait::async_trait;
use store::{Confirmation, LogRow, PendingWrite, Store};
use telemetry::METRICS;
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot, watch},
};

use crate::{
    Bus, BusError, BusMessage, History, Outgoing, PARTITIONS, Record, Result, Subscription,
};

pub const STREAM: &str = "embedded";
const READ_BATCH: u32 = 1024;
/// Writers wait once this many appends are queued.
const QUEUED_APPENDS: usize = 256;
/// This many durable records stay in memory, for a reader that is a little behind.
const RECENT_RECORDS: i64 = 1024;

/// Rows that wait for the disk.
struct Append {
    rows: Arc<[LogRow]>,
    confirmation: Confirmation,
    ack: oneshot::Sender<Result<()>>,
}

/// An append that readers can take from memory.
struct RecentAppend {
    first_offset: i64,
    rows: Arc<[LogRow]>,
    write: PendingWrite,
}

/// The end of the log, which writers and readers share.
#[derive(Default)]
struct Tail {
    /// The offset after the last durable record.
    end: i64,
    /// Offsets are spent even if their write fails, since it may have landed.
    next_offset: i64,
    /// The newest appends, in the order of their offsets.
    recent: VecDeque<RecentAppend>,
    /// Sources then send the same events again and again, so none is shown before it has landed.
    is_failing: bool,
}

impl Tail {
    /// Gives the records their offsets, and shows them to readers.
    fn push(&mut self, records: Vec<Outgoing>, write: PendingWrite) -> Arc<[LogRow]> {
        let first_offset = self.next_offset;
        let rows: Arc<[LogRow]> = (first_offset..)
            .zip(records)
            .map(|(offset, record)| LogRow {
                offset,
                partition: record.partition,
                payload: record.payload,
            })
            .collect();
        self.next_offset += rows.len() as i64;
        if !self.is_failing {
            self.recent.push_back(RecentAppend {
                first_offset,
                rows: Arc::clone(&rows),
                write,
            });
        }
        rows
    }

    /// Notes that the rows up to and including `offset` are on disk.
    fn mark_durable(&mut self, offset: i64) {
        self.end = offset + 1;
        while let Some(oldest) = self.recent.front()
            && oldest.first_offset < self.end - RECENT_RECORDS
        {
            self.recent.pop_front();
        }
    }

    /// The place in `recent` of the append that starts at `offset`.
    fn index_of(&self, offset: i64) -> Option<usize> {
        self.recent
            .binary_search_by_key(&offset, |append| append.first_offset)
            .ok()
    }

    /// The records in memory that follow on from `offset` with no gap, and their writes.
    fn read_from(&self, offset: i64) -> Option<(Vec<Record>, Vec<PendingWrite>)> {
        let start = self.index_of(offset)?;
        let mut records = Vec::new();
        let mut writes = Vec::new();
        for append in self.recent.range(start..) {
            if append.first_offset != offset + records.len() as i64 {
                break;
            }
            records.extend(append.rows.iter().map(record));
            writes.push(append.write.clone());
        }
        Some((records, writes))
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
        let end = store.next_log_offset(STREAM).await?;
        let (appends, queue) = mpsc::channel(QUEUED_APPENDS);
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
        let rows: Vec<_> = group.iter().flat_map(|append| &*append.rows).collect();
        let result = store.append_log(&rows).await.map_err(BusError::from);
        tail.send_modify(|tail| {
            tail.is_failing = result.is_err();
            if result.is_ok()
                && let Some(last) = rows.last()
            {
                tail.mark_durable(last.offset);
            }
        });
        let mut acks = Vec::new();
        for append in group.drain(..) {
            if result.is_ok() {
                append.confirmation.confirm();
            }
            acks.push(append.ack);
        }
        // A lone alert leaves first, since it is in a race. In a flood, senders must not wait.
        if acks.len() == 1 {
            tokio::task::yield_now().await;
        }
        for ack in acks {
            // A writer that stopped waiting has acknowledged nothing.
            let _ = ack.send(result.clone());
        }
    }
}

/// Sends the stored records in batches, until `end` is reached or nobody listens.
async fn send_history(store: Store, end: i64, batches: mpsc::Sender<Result<Vec<Record>>>) {
    let mut position = 0;
    while position < end {
        let rows = match store.read_log(position, READ_BATCH).await {
            Ok(rows) => rows,
            Err(error) => {
                let _ = batches.send(Err(error.into())).await;
                return;
            }
        };
        position = rows.last().map_or(end, |row| row.offset + 1);
        let records: Vec<Record> = rows.iter().map(record).collect();
        if batches.send(Ok(records)).await.is_err() {
            return;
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
        let permit = self.appends.reserve().await.map_err(|_| BusError::Closed)?;
        let (ack, written) = oneshot::channel();
        let confirmation = Confirmation::default();
        self.tail.send_modify(|tail| {
            let rows = tail.push(records, confirmation.pending());
            // Under the tail's lock, so that the queue is in the order of the offsets.
            permit.send(Append {
                rows,
                confirmation,
                ack,
            });
        });
        written.await.map_err(|_| BusError::Closed)?
    }

    async fn end(&self, _: u32) -> Result<i64> {
        Ok(self.tail.borrow().end)
    }

    async fn subscribe(&self) -> Result<Box<dyn Subscription>> {
        let unread_from = self.tail.borrow().next_offset;
        Ok(Box::new(Reader {
            store: self.store.clone(),
            tail: self.tail.subscribe(),
            unread_from,
            position: None,
            starts: Vec::new(),
        }))
    }

    fn has_one_run_of_offsets(&self) -> bool {
        true
    }

    async fn history(&self) -> Result<History> {
        let end = self.tail.borrow().end;
        let (batches, history) = mpsc::channel(2);
        tokio::spawn(send_history(self.store.clone(), end, batches));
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
    /// Each partition, and the offset at which it was resumed.
    starts: Vec<(u32, i64)>,
}

impl Reader {
    /// Reads the next batch from the store. Every record before `end` is there.
    async fn read_stored(&mut self, position: i64, end: i64) -> Result<Vec<Record>> {
        let rows = self.store.read_log(position, READ_BATCH).await?;
        self.position = Some(rows.last().map_or(end, |row| row.offset + 1));
        let unread = rows.iter().filter(|row| self.is_unread(row));
        Ok(unread.map(record).collect())
    }

    fn is_unread(&self, row: &LogRow) -> bool {
        self.starts
            .iter()
            .any(|(partition, start)| *partition == row.partition && row.offset >= *start)
    }
}

#[async_trait]
impl Subscription for Reader {
    async fn next(&mut self) -> Result<BusMessage> {
        let Some(position) = self.position else {
            return Ok(BusMessage::Assigned((0..PARTITIONS).collect()));
        };
        let may_read_early = position >= self.unread_from;
        let has_records = |tail: &Tail| {
            tail.end > position || (may_read_early && tail.index_of(position).is_some())
        };
        // The block releases the tail's lock before the store is read.
        let end = {
            let tail = self
                .tail
                .wait_for(has_records)
                .await
                .map_err(|_| BusError::Closed)?;
            if may_read_early && let Some((records, writes)) = tail.read_from(position) {
                self.position = Some(position + records.len() as i64);
                return Ok(BusMessage::Early(records, writes));
            }
            tail.end
        };
        let records = self.read_stored(position, end).await?;
        Ok(BusMessage::Records(records))
    }

    fn resume(&mut self, offsets: &[(u32, i64)]) -> Result<()> {
        self.position = offsets.iter().map(|(_, offset)| *offset).min();
        self.starts = offsets.to_vec();
        Ok(())
    }

    fn committed(&mut self, _: &[(u32, i64)]) {
        let lag = self.tail.borrow().end - self.position.unwrap_or_default();
        METRICS.consumer_lag.set(lag.max(0));
    }

    fn has_backlog(&self) -> bool {
        self.position
            .is_none_or(|position| position < self.tail.borrow().end)
    }
}
