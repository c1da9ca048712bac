use store::{Store, WrittenRule};

use crate::fixture::TestDatabase;

fn listing_rule<'a>(id: &'a str, text: &'a str) -> WrittenRule<'a> {
    WrittenRule {
        id,
        kind: "listing",
        text,
    }
}

/// Returns the set's version.
async fn save(store: &Store, set_id: &str, rules: &[WrittenRule<'_>]) -> i64 {
    let body = format!("body of {set_id}");
    store.save_file_rules(set_id, &body, rules).await.unwrap()
}

async fn text_of(store: &Store, id: &str) -> Option<String> {
    store.rule_text(id).await.unwrap()
}

#[derive(Debug, PartialEq, sqlx::FromRow)]
struct Age {
    version: i64,
    since: i64,
}

async fn age_of(database: &TestDatabase, id: &str) -> Age {
    let mut connection = database.connect().await;
    let select = sqlx::query_as("SELECT version, since FROM rules WHERE id = $1");
    select.bind(id).fetch_one(&mut connection).await.unwrap()
}

#[tokio::test]
async fn only_a_rule_that_changed_gets_a_new_version_and_time() {
    let database = TestDatabase::create();
    let store = database.open().await;
    let before = [
        listing_rule("kept", "a"),
        listing_rule("edited", "b"),
        listing_rule("cut", "c"),
    ];
    save(&store, "first", &before).await;
    let first_age = age_of(&database, "kept").await;

    let after = [
        listing_rule("kept", "a"),
        listing_rule("edited", "B"),
        listing_rule("new", "d"),
    ];
    let version = save(&store, "second", &after).await;
    assert_eq!(age_of(&database, "kept").await, first_age);
    for id in ["edited", "new"] {
        let age = age_of(&database, id).await;
        assert_eq!(age.version, version, "{id}");
        assert!(age.since > first_age.since, "{id}");
    }
    assert_eq!(text_of(&store, "edited").await.unwrap(), "B");
    assert_eq!(text_of(&store, "cut").await, None);
}

#[tokio::test]
async fn files_neither_overwrite_nor_remove_a_rule_of_another_origin() {
    let database = TestDatabase::create();
    let store = database.open().await;
    let insert = "INSERT INTO rules (id, kind, text, origin, enabled, version, since)
        VALUES ('theirs', 'listing', 'from the board', 'board', 1, 1, 1)";
    database.execute(insert).await;

    let rules = [
        listing_rule("theirs", "from a file"),
        listing_rule("ours", "from a file"),
    ];
    save(&store, "clashing", &rules).await;
    assert_eq!(text_of(&store, "theirs").await.unwrap(), "from the board");
    assert_eq!(text_of(&store, "ours").await.unwrap(), "from a file");

    save(&store, "empty", &[]).await;
    assert_eq!(text_of(&store, "theirs").await.unwrap(), "from the board");
    assert_eq!(text_of(&store, "ours").await, None);
}

#[tokio::test]
async fn the_set_saved_last_is_in_force_even_after_the_clock_is_set_back() {
    let database = TestDatabase::create();
    let store = database.open().await;
    assert_eq!(store.rule_set_in_force().await.unwrap(), None);
    save(&store, "first", &[]).await;
    save(&store, "second", &[]).await;
    assert_eq!(
        store.rule_set_in_force().await.unwrap().unwrap().0,
        "second"
    );

    // Versions are times, so this puts both sets decades ahead.
    database
        .execute("UPDATE rule_sets SET version = version * 2")
        .await;
    save(&store, "first", &[]).await;
    assert_eq!(store.rule_set_in_force().await.unwrap().unwrap().0, "first");
    assert_eq!(
        store.rule_set("second").await.unwrap().unwrap(),
        "body of second"
    );
}

#[tokio::test]
async fn proposals_are_wanted_only_while_a_rule_is_on_them() {
    let database = TestDatabase::create();
    let store = database.open().await;
    let on_proposals = WrittenRule {
        id: "swap",
        kind: "proposal",
        text: "on = 'proposal'",
    };
    save(&store, "first", &[on_proposals]).await;
    assert!(store.has_proposal_rules().await.unwrap());

    save(&store, "second", &[listing_rule("swap", "on = 'listing'")]).await;
    assert!(!store.has_proposal_rules().await.unwrap());
}
