//! Where the data lives.

use std::{fmt, path::PathBuf};

use url::{Position, Url};

#[derive(Clone, PartialEq)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(Url),
}

impl std::str::FromStr for Database {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.starts_with("postgres://") || text.starts_with("postgresql://") {
            let url = text.parse().map_err(
                |_| "write it as postgres://USER:PASSWORD@HOST/NAME, with special characters percent-encoded",
            )?;
            return Ok(Self::Postgres(url));
        }
        let path = text.strip_prefix("sqlite:").map(|rest| rest.strip_prefix("//").unwrap_or(rest));
        let path = path.and_then(|path| path.split('?').next()).filter(|path| !["", ":memory:"].contains(path));
        path.map(|path| Self::Sqlite(path.into()))
            .ok_or("write it as sqlite://PATH or postgres://USER:PASSWORD@HOST/NAME")
    }
}

/// Without the password, which may also be in the query.
impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(url) => write!(f, "postgres://{}", &url[Position::BeforeHost..Position::AfterPath]),
        }
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
