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
            parse_postgres(text).ok_or(
                "write it as postgres://USER:PASSWORD@HOST/NAME, with special characters \
                 percent-encoded",
            )
        } else {
            parse_sqlite(text)
                .ok_or("write it as sqlite://PATH or postgres://USER:PASSWORD@HOST/NAME")
        }
    }
}

fn parse_postgres(text: &str) -> Option<Database> {
    let url: Url = text.parse().ok()?;
    // A `/`, `?` or `#` in a password ends the host early, and the rest would then show in
    // messages.
    if has_stray_at(&url) {
        return None;
    }
    Some(Database::Postgres(url))
}

fn parse_sqlite(text: &str) -> Option<Database> {
    let rest = text.strip_prefix("sqlite:")?;
    let rest = rest.strip_prefix("//").unwrap_or(rest);
    let path = rest.split('?').next()?;
    if path.is_empty() || path == ":memory:" {
        return None;
    }
    Some(Database::Sqlite(path.into()))
}

/// After the host, an `@` has a place only in the value of a parameter.
fn has_stray_at(url: &Url) -> bool {
    let in_key = url.query_pairs().any(|(key, _)| key.contains('@'));
    let in_fragment = url.fragment().unwrap_or_default().contains('@');
    in_key || url.path().contains('@') || in_fragment
}

/// Without the password, which may also be in the query.
impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(url) => write!(
                f,
                "postgres://{}",
                &url[Position::BeforeHost..Position::AfterPath]
            ),
        }
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
