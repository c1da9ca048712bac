//! Work that one replica does at a time.
//!
//! No clocks are compared. A standby takes a lease once it has itself watched the beat stand still
//! for longer than a holder goes on without renewing.

use crate::Result;
use crate::Store;
use crate::StoreError;
use crate::handle::Durability;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;
use tokio::time::sleep;
use tokio::time::timeout_at;



const RENEW_EVERY: Duration = Duration::from_secs(1);
const GIVE_UP_AFTER: Duration = Duration::from_secs(4);
const TAKE_OVER_AFTER: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Leases(Option<(Store, Arc<str>)>);

impl Leases {
    /// For a process that has the database to itself, and so holds every lease.
    pub fn uncontested() -> Self {
        Self(None)
    }

    /// `holder` is unique to this process.
    pub fn shared(store: Store, holder: &str) -> Self {
        Self(Some((store, holder.into())))
    }

    pub async fn acquire(&self, name: &str) -> Result<Instant> {
        let Some((store, me)) = &self.0 else {
            return Ok(Instant::now());
        };
        let create = sqlx::query(
            "INSERT INTO leases (name, holder, beat) VALUES ($1, '', 0) ON CONFLICT DO NOTHING",
        );
        store.write(Durability::Synced, create.bind(name)).await?;
        let mut watched = (-1, Instant::now());
        loop {
            let select =
                sqlx::query_as("SELECT holder, beat FROM leases WHERE name = $1").bind(name);
            let (holder, beat): (String, i64) = select.fetch_one(&store.reader).await?;
            if beat != watched.0 {
                watched = (beat, Instant::now());
            }
            if holder.is_empty() || holder == **me || watched.1.elapsed() >= TAKE_OVER_AFTER {
                let (asked_at, take) = (
                    Instant::now(),
                    sqlx::query(
                        "UPDATE leases SET holder = $1, beat = beat + 1 WHERE name = $2 AND beat \
                         = $3",
                    ),
                );
                if store
                    .write(Durability::Synced, take.bind(&**me).bind(name).bind(beat))
                    .await?
                    == 1
                {
                    return Ok(asked_at);
                }
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Renews a lease that was acquired at `renewed_at`, and returns once it may be someone else's.
    pub async fn keep(&self, name: &str, mut renewed_at: Instant) -> StoreError {
        let Some((store, me)) = &self.0 else {
            return std::future::pending().await;
        };
        while renewed_at.elapsed() < GIVE_UP_AFTER {
            let renewal = async {
                sleep(RENEW_EVERY).await;
                let (asked_at, renew) = (
                    Instant::now(),
                    sqlx::query(
                        "UPDATE leases SET beat = beat + 1 WHERE name = $1 AND holder = $2",
                    ),
                );
                (
                    asked_at,
                    store
                        .write(Durability::Synced, renew.bind(name).bind(&**me))
                        .await,
                )
            };
            match timeout_at(renewed_at + GIVE_UP_AFTER, renewal).await {
                Ok((_, Ok(0))) | Err(_) => break,
                Ok((asked_at, Ok(_))) => renewed_at = asked_at,
                Ok((_, Err(_))) => {}
            }
        }
        StoreError::LeaseLost(name.into())
    }

    /// Lets a standby take over at once.
    pub async fn release(&self, name: &str) -> Result<()> {
        let Some((store, me)) = &self.0 else {
            return Ok(());
        };
        let release = sqlx::query(
            "UPDATE leases SET holder = '', beat = beat + 1 WHERE name = $1 AND holder = $2",
        );
        store
            .write(Durability::Synced, release.bind(name).bind(&**me))
            .await
            .map(drop)
    }
}
