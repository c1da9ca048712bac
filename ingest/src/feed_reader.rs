//! Reads one of GrailSwap's feeds page by page, from a cursor that the store keeps.

use market::time::Timestamp;
use store::{Cursor, CursorName, Store};
use venues::{
    VenueError,
    grailswap::{FeedPage, GrailSwap, Selection},
};

use crate::{Result, backlog::Backlog};

pub(crate) enum Polled {
    Page(FeedPage),
    /// GrailSwap no longer accepts the cursor, so the next poll goes without one.
    CursorRejected,
    Failed(VenueError),
}

pub(crate) struct FeedReader<'a> {
    client: &'a GrailSwap,
    selection: &'a Selection,
    store: &'a Store,
    name: CursorName,
    cursor: Cursor,
    pub backlog: Backlog,
}

impl<'a> FeedReader<'a> {
    pub async fn resume(
        client: &'a GrailSwap,
        selection: &'a Selection,
        store: &'a Store,
    ) -> Result<Self> {
        let name = CursorName::Feed(client.cursor_name(selection));
        let cursor = store.cursor(&name).await?;
        Ok(Self {
            client,
            selection,
            store,
            name,
            cursor,
            backlog: Backlog::likely(),
        })
    }

    /// When the page that gave the cursor was read.
    pub fn last_read_at(&self) -> Option<Timestamp> {
        self.cursor.at
    }

    /// Asks for the page after the cursor, which stays where it is until [`Self::advance`].
    pub async fn poll(&mut self) -> Polled {
        let position = self.cursor.position.as_deref();
        let error = match self.client.events(self.selection, position).await {
            Ok(page) => return Polled::Page(page),
            Err(error) => error,
        };
        if position.is_some() && error.code() == Some("invalid_cursor") {
            self.cursor = Cursor::default();
            return Polled::CursorRejected;
        }
        self.backlog = Backlog::likely();
        Polled::Failed(error)
    }

    /// Moves the cursor past a page. Returns whether to ask for the next one at once.
    pub fn advance(&mut self, page: FeedPage, read_at: Timestamp) -> bool {
        let goes_on = self
            .backlog
            .goes_on_after(&page, self.cursor.position.as_deref());
        self.cursor = Cursor {
            position: Some(page.next_cursor),
            at: Some(read_at),
        };
        goes_on
    }

    /// Only once the events before the cursor are durable. An empty page moves it too, since the
    /// feed scans a bounded stretch for each call.
    pub async fn save(&self) -> Result<()> {
        Ok(self.store.save_cursor(&self.name, &self.cursor).await?)
    }
}
