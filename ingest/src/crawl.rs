//! One walk through the pages of CC's `/marketplace`.

use foldhash::HashSet;
use market::time::Timestamp;
use venues::{
    VenueError,
    collectorcrypt::{CollectorCrypt, Page, Scope},
};

use crate::EventBatch;

pub struct Crawl {
    client: CollectorCrypt,
    scope: Scope,
    page_size: u16,
    pub cursor: Option<String>,
    visited: HashSet<String>,
    pub rows_read: usize,
    /// How many rows CC last said there are.
    pub rows_expected: Option<usize>,
    pub finished: bool,
}

impl Crawl {
    pub fn new(client: CollectorCrypt, scope: Scope, page_size: u16) -> Self {
        Self {
            client,
            scope,
            page_size,
            cursor: None,
            visited: HashSet::default(),
            rows_read: 0,
            rows_expected: None,
            finished: false,
        }
    }

    /// After an error, the next call tries the same page again.
    pub async fn next_page(&mut self) -> Result<Page, VenueError> {
        let page = self
            .client
            .page(self.scope, self.page_size, self.cursor.as_deref())
            .await?;
        self.rows_read += page.body.rows.len();
        self.rows_expected = page.body.find_total;
        // A cursor that comes round again would never end. The count of rows then shows the crawl
        // to be partial.
        self.cursor = None;
        if let Some(next) = &page.body.next_cursor
            && !page.body.rows.is_empty()
            && self.visited.insert(next.clone())
        {
            self.cursor = Some(next.clone());
        }
        self.finished = self.cursor.is_none();
        Ok(page)
    }

    /// Whether `rows` is as good as all of them. The book moves during a crawl, so 2% may be
    /// missing.
    pub fn is_covered_by(&self, rows: usize) -> bool {
        self.finished
            && self
                .rows_expected
                .is_none_or(|expected| rows >= expected - expected / 50)
    }
}

impl EventBatch {
    pub fn of_page(page: &Page, standing_until: Option<Timestamp>) -> Self {
        let mut batch = Self::default();
        for row in &page.body.rows {
            batch.add_collectorcrypt_row(row.get(), page.as_of, standing_until);
        }
        batch
    }
}
