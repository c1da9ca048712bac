//! What the slow crawls share. Each reads one page when it is given a turn.

use venues::{
    VenueError,
    collectorcrypt::{Page, Row, decode_row},
};

/// What a crawl did with its turn.
pub(super) enum Turn {
    Worked,
    NothingDue,
    Failed(VenueError),
}

/// The rows that can be read. Only the listed book parks the others.
pub(super) fn readable_rows(page: &Page) -> Vec<Row> {
    let mut rows = Vec::new();
    for json in &page.body.rows {
        if let Ok(Some(row)) = decode_row(json.get(), page.as_of) {
            rows.push(row);
        }
    }
    rows
}

/// A cursor that has gone bad stays bad, and only a new crawl gets another.
pub(super) fn is_bad_cursor(error: &VenueError) -> bool {
    error.status().is_some_and(|status| status == 400)
}
