//! What can go wrong outside a request. A request that fails gets a `Refusal`.

use std::{fmt::Display, path::Path};

#[derive(Debug, thiserror::Error)]
pub enum SignerError {
    #[error("{path}: {cause}")]
    File { path: String, cause: String },
    #[error("the challenge is not signed: {0}")]
    Challenge(&'static str),
}

impl SignerError {
    pub(crate) fn file(path: &Path, cause: impl Display) -> Self {
        Self::File {
            path: path.display().to_string(),
            cause: cause.to_string(),
        }
    }
}
