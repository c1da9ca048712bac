//! One thread for the steps between a new listing and its alert: the listeners, the log's writer,
//! the rules and the direct channels. They hand over with no other thread to wake, and never wait
//! behind a crawl or a request.

use tokio::runtime::{Builder, Handle};

/// The thread lasts as long as the process.
pub fn start() -> std::io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new()
        .name("fast-lane".into())
        .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}
