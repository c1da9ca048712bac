//! Waiting for background tasks.

use tokio::task::JoinError;

/// The result of a task that nobody cancels. Its panic becomes the caller's, and so stops the
/// process.
pub fn joined<T>(outcome: Result<T, JoinError>) -> T {
    outcome.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
