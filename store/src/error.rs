use std::path::PathBuf;

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot open the database at {place}: {cause}. Check `database` in the configuration")]
    Open { place: String, cause: String },
    #[error("the database at {place} was written by a newer slabscout (schema {version}). Upgrade this one")]
    Newer { place: String, version: i64 },
    #[error("another slabscout is running on {}. Stop it, or give this one its own `database`", .0.display())]
    InUse(PathBuf),
    #[error("partition {0} now belongs to another worker")]
    Fenced(u32),
    #[error("the stored {what} cannot be read: {cause}. Restore the database from a backup")]
    Corrupt { what: String, cause: String },
    #[error("the database failed: {0}")]
    Query(sqlx::Error),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Query(error)
    }
}
