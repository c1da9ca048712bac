//! What can go wrong, in words that say what to do about it.

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot open the database at {place}: {cause}. Check `database` in the configuration")]
    Open { place: String, cause: String },
    #[error(
        "the database at {place} was written by a newer slabscout (schema {version}). Upgrade \
         this one"
    )]
    Newer { place: String, version: i64 },
    #[error(
        "the database at {place} is empty, though {trace} shows that there was one. Starting \
         afresh would forget every alert, trade and halt. Restore it from a backup, or delete the \
         empty file to start afresh"
    )]
    Emptied { place: String, trace: String },
    #[error("another slabscout is running on {0}. Stop it, or give this one its own `database`")]
    InUse(String),
    #[error(
        "the database at {0} must be upgraded, and another slabscout is running on it. Stop \
         that one first"
    )]
    UpgradeBlocked(String),
    #[error("the lease on {0} could not be renewed, so another replica may take it over")]
    LeaseLost(String),
    #[error(
        "{place} already has rows in `{table}`. Move the data into an empty database, before any \
         replica starts"
    )]
    NotEmpty { place: String, table: String },
    #[error("there are already {1} {0}, which is the limit")]
    TooMany(&'static str, usize),
    #[error("partition {0} now belongs to another worker")]
    Fenced(u32),
    #[error("the stored {what} cannot be read: {cause}. Restore the database from a backup")]
    Corrupt { what: String, cause: String },
    #[error("the database failed: {}", explain(.0))]
    Query(sqlx::Error),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Query(error)
    }
}

fn explain(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::PoolTimedOut => "it cannot be reached, or is too busy to answer".into(),
        // SQLite's codes, and then Postgres's.
        sqlx::Error::Database(cause) => match cause.code().as_deref() {
            Some("5" | "517") => format!(
                "{}. Another program is writing to the file: close it",
                cause.message()
            ),
            Some("13" | "778" | "53100") => {
                format!("{}. Free some space on its disk", cause.message())
            }
            _ => cause.to_string(),
        },
        other => other.to_string(),
    }
}
