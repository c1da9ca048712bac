//! Work that one replica does at a time.
//!
//! No clocks are compared. A standby takes a lease once it has itself watched the beat stand still
//! for longer than a holder goes on without renewing.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, timeout_at};

use crate::{Result, Store, StoreError, handle::Durability};

const RENEW_EVERY: Duration = Duration::from_secs(1);
const GIVE_UP_AFTER: Duration = Duration::from_secs(4);
const TAKE_OVER_AFTER: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Leases {
    /// Nothing for a process that has the database to itself.
    replica: Option<Replica>,
}

/// This process, as one of several that may want a lease.
#[derive(Clone)]
struct Replica {
    store: Store,
    id: Arc<str>,
}

#[derive(sqlx::FromRow)]
struct LeaseRow {
    /// Empty while nobody holds it.
    holder: String,
    /// It rises with each change, a renewal included.
    beat: i64,
}

impl Leases {
    /// For a process that has the database to itself, and so holds every lease.
    pub fn uncontested() -> Self {
        Self { replica: None }
    }

    /// `holder` is unique to this process.
    pub fn shared(store: Store, holder: &str) -> Self {
        let id = holder.into();
        Self {
            replica: Some(Replica { store, id }),
        }
    }

    /// Waits for a lease, and returns the time from which it counts as held.
    pub async fn acquire(&self, name: &str) -> Result<Instant> {
        let Some(replica) = &self.replica else {
            return Ok(Instant::now());
        };
        replica.create(name).await?;
        let mut last_beat = None;
        let mut unchanged_since = Instant::now();
        loop {
            let lease = replica.read(name).await?;
            if last_beat != Some(lease.beat) {
                last_beat = Some(lease.beat);
                unchanged_since = Instant::now();
            }
            let is_free = lease.holder.is_empty() || lease.holder == *replica.id;
            let is_abandoned = unchanged_since.elapsed() >= TAKE_OVER_AFTER;
            if is_free || is_abandoned {
                let asked_at = Instant::now();
                if replica.take(name, lease.beat).await? {
                    return Ok(asked_at);
                }
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Renews a lease that was acquired at `renewed_at`, and returns once it may be someone else's.
    pub async fn keep(&self, name: &str, mut renewed_at: Instant) -> StoreError {
        let Some(replica) = &self.replica else {
            return std::future::pending().await;
        };
        while renewed_at.elapsed() < GIVE_UP_AFTER {
            let renewal = async {
                sleep(RENEW_EVERY).await;
                replica.renew(name).await
            };
            match timeout_at(renewed_at + GIVE_UP_AFTER, renewal).await {
                Ok(Renewal::Renewed { asked_at }) => renewed_at = asked_at,
                Ok(Renewal::DatabaseFailed) => {}
                Ok(Renewal::TakenOver) | Err(_) => break,
            }
        }
        StoreError::LeaseLost(name.into())
    }

    /// Lets a standby take over at once.
    pub async fn release(&self, name: &str) -> Result<()> {
        let Some(replica) = &self.replica else {
            return Ok(());
        };
        let update = "UPDATE leases
            SET holder = '', beat = beat + 1
            WHERE name = $1 AND holder = $2";
        let query = sqlx::query(update).bind(name).bind(&*replica.id);
        replica.store.write(Durability::Synced, query).await?;
        Ok(())
    }
}

enum Renewal {
    Renewed { asked_at: Instant },
    TakenOver,
    DatabaseFailed,
}

impl Replica {
    async fn create(&self, name: &str) -> Result<()> {
        let insert = "INSERT INTO leases (name, holder, beat)
            VALUES ($1, '', 0)
            ON CONFLICT DO NOTHING";
        let query = sqlx::query(insert).bind(name);
        self.store.write(Durability::Synced, query).await?;
        Ok(())
    }

    async fn read(&self, name: &str) -> Result<LeaseRow> {
        let query = sqlx::query_as("SELECT holder, beat FROM leases WHERE name = $1").bind(name);
        Ok(query.fetch_one(&self.store.reader).await?)
    }

    /// Says whether it was taken. It is not if the lease has changed since `beat` was read.
    async fn take(&self, name: &str, beat: i64) -> Result<bool> {
        let update = "UPDATE leases
            SET holder = $1, beat = beat + 1
            WHERE name = $2 AND beat = $3";
        let query = sqlx::query(update).bind(&*self.id).bind(name).bind(beat);
        let changed = self.store.write(Durability::Synced, query).await?;
        Ok(changed == 1)
    }

    async fn renew(&self, name: &str) -> Renewal {
        let asked_at = Instant::now();
        let update = "UPDATE leases
            SET beat = beat + 1
            WHERE name = $1 AND holder = $2";
        let query = sqlx::query(update).bind(name).bind(&*self.id);
        match self.store.write(Durability::Synced, query).await {
            Ok(0) => Renewal::TakenOver,
            Ok(_) => Renewal::Renewed { asked_at },
            Err(_) => Renewal::DatabaseFailed,
        }
    }
}
