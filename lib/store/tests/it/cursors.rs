use store::{ChainProgress, Cursor, CursorName};

use crate::fixture::{TestDatabase, at_second};

fn cursor_at(number: i64) -> Cursor {
    Cursor {
        position: Some(format!("page {number}")),
        at: Some(at_second(number)),
    }
}

#[tokio::test]
async fn each_source_has_its_own_cursor_after_a_restart() {
    let database = TestDatabase::create();
    let store = database.open().await;
    let names = [
        CursorName::Feed("market".into()),
        CursorName::Feed("wallet".into()),
        CursorName::Catalogue,
        CursorName::FullCrawl,
    ];
    for (number, name) in (1..).zip(&names) {
        assert_eq!(store.cursor(name).await.unwrap(), Cursor::default());
        store.save_cursor(name, &cursor_at(number)).await.unwrap();
    }

    let store = database.reopen(store).await;
    for (number, name) in (1..).zip(&names) {
        assert_eq!(store.cursor(name).await.unwrap(), cursor_at(number));
    }
}

#[tokio::test]
async fn a_cursor_can_be_emptied() {
    let database = TestDatabase::create();
    let store = database.open().await;
    let name = CursorName::Catalogue;
    store.save_cursor(&name, &cursor_at(1)).await.unwrap();
    store.save_cursor(&name, &Cursor::default()).await.unwrap();
    assert_eq!(store.cursor(&name).await.unwrap(), Cursor::default());
}

#[tokio::test]
async fn the_chains_progress_is_the_latest_that_was_saved() {
    let database = TestDatabase::create();
    let store = database.open().await;
    assert_eq!(store.chain_progress().await.unwrap(), None);
    let behind_on_sales = ChainProgress {
        slot: 10,
        asks: 1,
        sales_slot: Some(7),
    };
    // The columns are signed.
    let past_the_sign = ChainProgress {
        slot: u64::MAX,
        asks: 2,
        sales_slot: None,
    };
    for progress in [behind_on_sales, past_the_sign] {
        store.save_chain_progress(progress).await.unwrap();
        assert_eq!(store.chain_progress().await.unwrap(), Some(progress));
    }
}
