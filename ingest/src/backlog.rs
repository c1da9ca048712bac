//! Whether a feed has more waiting.
//!
//! GrailSwap scans a bounded stretch of its feed for each call, so a short or even an empty page is
//! not the end of it. The only sign of the end is a cursor that no longer moves. But on a busy
//! market the cursor moves with every poll, and reads are scarce. So we read on only where a
//! backlog is likely: after a start, a failure or a full page.

use venues::grailswap::{FeedPage, PAGE_SIZE};

/// Enough to scan all that the feed keeps, at 500 positions a call.
const MOST_SHORT_PAGES: u32 = 21;

pub(crate) struct Backlog {
    short_pages_left: u32,
}

impl Backlog {
    pub fn likely() -> Self {
        Self {
            short_pages_left: MOST_SHORT_PAGES,
        }
    }

    /// Whether to ask for the next page at once. `asked_from` is the cursor that gave this one.
    pub fn goes_on_after(&mut self, page: &FeedPage, asked_from: Option<&str>) -> bool {
        if page.events.len() >= PAGE_SIZE {
            *self = Self::likely();
            return true;
        }
        let has_moved = match asked_from {
            Some(cursor) => cursor != page.next_cursor,
            // With no cursor, an empty page only says where the present is.
            None => !page.events.is_empty(),
        };
        self.short_pages_left = if has_moved {
            self.short_pages_left.saturating_sub(1)
        } else {
            0
        };
        self.short_pages_left > 0
    }

    /// The feed has reached the present.
    pub fn end(&mut self) {
        self.short_pages_left = 0;
    }
}
