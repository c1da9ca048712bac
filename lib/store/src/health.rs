//! What processes report of their sources and parts, for the others to read.

use std::collections::BTreeSet;

use market::{text, time::Timestamp};
use sqlx::{AnyConnection, FromRow};
use telemetry::{SourceStatus, Statuses};

use crate::{
    Result, RoutedAlert, Store,
    handle::Durability,
    instance, outbox,
    sql::{Query, corrupt, for_rows, timestamp},
};

pub struct StatusReport {
    /// Of the source or the part.
    pub name: String,
    pub status: SourceStatus,
    pub reported_at: Timestamp,
}

#[derive(FromRow)]
struct Row {
    name: String,
    state: String,
    since: i64,
    last_success: Option<i64>,
    cause: Option<String>,
    reported_at: i64,
}

impl Row {
    fn into_report(self) -> Result<StatusReport> {
        let status = SourceStatus {
            state: self
                .state
                .parse()
                .map_err(|cause| corrupt("health report", cause))?,
            since: timestamp(self.since),
            last_success: self.last_success.map(timestamp),
            cause: self.cause,
        };
        Ok(StatusReport {
            name: self.name,
            status,
            reported_at: timestamp(self.reported_at),
        })
    }
}

fn bind_status<'q>(
    query: Query<'q>,
    name: &str,
    status: &SourceStatus,
    now: Timestamp,
) -> Query<'q> {
    query
        .bind(name)
        .bind(<&str>::from(status.state))
        .bind(status.since.as_microsecond())
        .bind(status.last_success.map(Timestamp::as_microsecond))
        .bind(status.cause.as_deref().map(text::printable))
        .bind(now.as_microsecond())
}

pub(crate) async fn replace_sources(
    connection: &mut AnyConnection,
    sources: &Statuses,
    now: Timestamp,
) -> Result<()> {
    sqlx::query("DELETE FROM source_status")
        .execute(&mut *connection)
        .await?;
    let insert = "INSERT INTO source_status (name, state, since, last_success, cause, reported_at)
        VALUES {rows} ON CONFLICT DO NOTHING";
    let rows: Vec<_> = sources.iter().collect();
    for_rows(connection, insert, 6, &rows, |query, (name, status)| {
        bind_status(query, name, status, now)
    })
    .await
}

pub(crate) fn insert_outage(name: &str) -> Query<'static> {
    sqlx::query("INSERT INTO announced_outages (name) VALUES ($1) ON CONFLICT DO NOTHING")
        .bind(name)
}

impl Store {
    pub async fn source_reports(&self) -> Result<Vec<StatusReport>> {
        let select =
            "SELECT name, state, since, last_success, cause, reported_at FROM source_status";
        let rows: Vec<Row> = sqlx::query_as(select).fetch_all(&self.reader).await?;
        rows.into_iter().map(Row::into_report).collect()
    }

    pub async fn report_sources(&self, sources: &Statuses) -> Result<()> {
        let mut transaction = self.begin(Durability::Derived).await?;
        replace_sources(&mut transaction, sources, Timestamp::now()).await?;
        Ok(transaction.commit().await?)
    }

    /// What every process but this one has reported.
    pub async fn others_part_reports(&self, process: &str) -> Result<Vec<StatusReport>> {
        let select = "SELECT name, state, since, last_success, cause, reported_at FROM part_status
            WHERE process <> $1";
        let rows: Vec<Row> = sqlx::query_as(select)
            .bind(process)
            .fetch_all(&self.reader)
            .await?;
        rows.into_iter().map(Row::into_report).collect()
    }

    /// Replaces a process's report, and forgets those of others from before `oldest`. It writes
    /// even if there are no parts, so it tests the database as [`Self::check`] does.
    pub async fn report_parts(
        &self,
        process: &str,
        parts: &Statuses,
        oldest: Timestamp,
    ) -> Result<()> {
        let mut transaction = self.begin(Durability::Derived).await?;
        instance::probe().execute(&mut *transaction).await?;
        let delete = sqlx::query("DELETE FROM part_status WHERE process = $1 OR reported_at < $2");
        delete
            .bind(process)
            .bind(oldest.as_microsecond())
            .execute(&mut *transaction)
            .await?;

        let insert = "INSERT INTO part_status
            (process, name, state, since, last_success, cause, reported_at) VALUES {rows}";
        let now = Timestamp::now();
        let rows: Vec<_> = parts.iter().collect();
        for_rows(
            &mut transaction,
            insert,
            7,
            &rows,
            |query, (name, status)| bind_status(query.bind(process), name, status, now),
        )
        .await?;
        Ok(transaction.commit().await?)
    }

    /// What people have been told is down.
    pub async fn announced_outages(&self) -> Result<BTreeSet<String>> {
        let names = sqlx::query_scalar("SELECT name FROM announced_outages");
        Ok(names.fetch_all(&self.reader).await?.into_iter().collect())
    }

    pub async fn announce_outage(&self, name: &str, alert: RoutedAlert) -> Result<()> {
        self.announce(insert_outage(name), alert).await
    }

    pub async fn announce_recovery(&self, name: &str, alert: RoutedAlert) -> Result<()> {
        let delete = sqlx::query("DELETE FROM announced_outages WHERE name = $1").bind(name);
        self.announce(delete, alert).await
    }

    async fn announce(&self, note: Query<'_>, alert: RoutedAlert) -> Result<()> {
        let mut transaction = self.begin(Durability::Synced).await?;
        note.execute(&mut *transaction).await?;
        outbox::enqueue(&mut transaction, &[alert]).await?;
        self.commit_and_wake(transaction).await
    }
}
