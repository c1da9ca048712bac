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
            // A `/`, `?` or `#` in a password ends the host early, and the rest would then show in
            // messages.
            let url = text.parse().ok().filter(|url| !has_stray_at(url));
            return url.map(Self::Postgres).ok_or(
                "write it as postgres://USER:PASSWORD@HOST/NAME, with special characters \
                 percent-encoded",
            );
        }
        let path = text
            .strip_prefix("sqlite:")
            .map(|rest| rest.strip_prefix("//").unwrap_or(rest));
        let path = path
            .and_then(|path| path.split('?').next())
            .filter(|path| !["", ":memory:"].contains(path));
        path.map(|path| Self::Sqlite(path.into()))
            .ok_or("write it as sqlite://PATH or postgres://USER:PASSWORD@HOST/NAME")
    }
}

/// After the host, an `@` has a place only in the value of a parameter.
fn has_stray_at(url: &Url) -> bool {
    let in_key = url.query_pairs().any(|(key, _)| key.contains('@'));
    in_key
        || url.path().contains('@')
        || url
            .fragment()
            .is_some_and(|fragment| fragment.contains('@'))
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
