//! New alerts as server-sent events. An event's id is when its alert was stored, in microseconds.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use axum::{
    Extension,
    extract::State,
    http::HeaderMap,
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
};
use control::Control;
use futures::{StreamExt, stream};
use market::time::Timestamp;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// Replicas commit out of step, so the stream looks back this many microseconds for what it has not
/// sent.
const OVERLAP: i64 = 2_000_000;
const PAGE_SIZE: u32 = 500;
/// A burst of commits becomes one read.
const BURST: Duration = Duration::from_millis(20);

pub(crate) async fn serve(
    State(control): State<Control>,
    Extension(stopping): Extension<CancellationToken>,
    headers: HeaderMap,
) -> impl IntoResponse {
    let start = last_event_id(&headers).unwrap_or_else(|| Timestamp::now().as_microsecond());
    let reader = AlertReader::new(control, start);
    let pages = stream::unfold(reader, |mut reader| async move {
        let events = reader.next_events().await?;
        Some((stream::iter(events), reader))
    });
    let events = pages
        .flatten()
        .map(Ok::<_, Infallible>)
        .take_until(stopping.cancelled_owned());
    Sse::new(events).keep_alive(KeepAlive::default())
}

fn last_event_id(headers: &HeaderMap) -> Option<i64> {
    headers.get("last-event-id")?.to_str().ok()?.parse().ok()
}

/// One client's place among the stored alerts.
struct AlertReader {
    control: Control,
    changes: watch::Receiver<()>,
    /// The next read is of what was stored after this.
    cursor: i64,
    /// When each lately sent alert was stored, by its id. The overlap reads them again.
    sent: HashMap<String, i64>,
    is_caught_up: bool,
}

impl AlertReader {
    fn new(control: Control, start: i64) -> Self {
        Self {
            changes: control.watch_alerts(),
            control,
            cursor: start.saturating_sub(OVERLAP),
            sent: HashMap::new(),
            is_caught_up: false,
        }
    }

    /// Nothing if the store has failed or closed, which ends the stream.
    async fn next_events(&mut self) -> Option<Vec<Event>> {
        let mut from = self.cursor;
        if self.is_caught_up {
            self.changes.changed().await.ok()?;
            tokio::time::sleep(BURST).await;
            // The clock may have been set back.
            self.cursor = self.cursor.min(Timestamp::now().as_microsecond());
            from = self.cursor.saturating_sub(OVERLAP);
            self.sent.retain(|_, stored_at| *stored_at >= from);
        }
        let page = self.control.alerts_after(from, PAGE_SIZE).await.ok()?;
        self.is_caught_up = page.len() < PAGE_SIZE as usize;

        let mut events = Vec::new();
        for (stored_at, alert) in page {
            self.cursor = stored_at;
            let is_new = self.sent.insert(alert.id.clone(), stored_at).is_none();
            if is_new && let Ok(event) = Event::default().id(stored_at.to_string()).json_data(alert)
            {
                events.push(event);
            }
        }
        Some(events)
    }
}
