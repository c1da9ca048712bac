//! Roles as separate processes, on Kafka and Postgres.

use std::time::Duration;

use market::{Envelope, Event};
use rdkafka::producer::{FutureProducer, FutureRecord};
use sqlx::PgConnection;

use crate::harness::{Broker, Cluster, DEAL, Site, eventually, free_port, listing_event};

#[tokio::test(flavor = "multi_thread")]
async fn replicas_share_the_work_and_take_over_from_a_killed_one() {
    let mut site = Site::new(DEAL).await;
    site.follow_chain();
    let cluster = Cluster::around(site).await;
    let site = &cluster.site;
    let mut replicas = Vec::from(
        cluster
            .start([
                "ingest", "ingest", "rules", "rules", "notifier", "notifier", "api",
            ])
            .await,
    );
    site.list("Before", 70);
    site.expect(&["deal: Before"]).await;
    assert_eq!(site.world().sockets_opened, 1);
    assert!(cluster.broker.read("slabscout.alerts", 1).await[0].contains("Before"));
    eventually("both rules workers to have partitions", async || {
        cluster.metric(&replicas[2], "partitions").await == 4.0
    })
    .await;

    replicas.remove(2);
    for work in ["the sources", "channel team"] {
        for index in (0..replicas.len()).rev() {
            let series = format!("lease_held{{work=\"{work}\"}}");
            if cluster.metric(&replicas[index], &series).await == 1.0 {
                replicas.remove(index);
            }
        }
    }
    assert_eq!(replicas.len(), 4);
    let killed_at = std::time::Instant::now();
    let mut deals = vec!["deal: Before".to_owned()];
    for number in 0..16 {
        let name = format!("After {number}");
        site.list(&name, 70);
        deals.push(format!("deal: {name}"));
    }
    site.expect(&deals).await;
    eprintln!(
        "the standbys had delivered everything {:.1?} after the kills",
        killed_at.elapsed()
    );
    assert_eq!(site.receiver.inbox().attempts.len(), 17);
    let mut replayed = site
        .command(&["backtest", "--json"])
        .await
        .succeeded()
        .json_lines();
    replayed.sort_by_key(|alert| alert["id"].to_string());
    assert_eq!(
        replayed,
        site.receiver.alerts(),
        "a backtest of the topic differs from the run"
    );
    for replica in replicas {
        let log = replica.process.terminate().await.succeeded().stderr;
        assert!(!log.contains("db-password"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_malformed_record_is_parked_and_stops_nothing() {
    let cluster = Cluster::around(Site::new(DEAL).await).await;
    let site = &cluster.site;
    let _replicas = cluster.start(["ingest", "rules", "notifier"]).await;
    let producer: FutureProducer = cluster.broker.client().create().unwrap();
    for partition in 0..8 {
        let record = FutureRecord::<str, _>::to("slabscout.market-events")
            .partition(partition)
            .payload(&b"\xff\0not an event"[..]);
        producer.send(record, Duration::ZERO).await.unwrap();
    }
    site.push(&listing_event("Mew", "70")).await;
    site.expect(&["deal: Mew"]).await;
    assert!(
        cluster.broker.read("slabscout.dead-letters", 1).await[0].contains("not a market event")
    );
    site.command(&["parked", "list"])
        .await
        .succeeded()
        .printed(&["not an event"]);
}

async fn wait_for_one_rule_set(database: &mut PgConnection) {
    let count_agreeing = "SELECT COUNT(*) FROM partitions
        WHERE context LIKE '%' || (SELECT id FROM rule_sets ORDER BY version DESC LIMIT 1) || '%'";
    eventually("every partition to have the rules in force", async || {
        let count = sqlx::query_scalar::<_, i64>(count_agreeing);
        count.fetch_one(&mut *database).await.unwrap() == i64::from(bus::PARTITIONS)
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_with_different_rule_files_end_on_one_set() {
    let cluster = Cluster::around(Site::new(DEAL).await).await;
    cluster
        .site
        .write("other.toml", DEAL.replace("deal", "other"));
    let listen = format!("127.0.0.1:{}", free_port());
    let _other = cluster.site.spawn(&[
        "run",
        "--role",
        "rules",
        "--rules",
        "other.toml",
        "--listen",
        &listen,
    ]);
    let _replicas = cluster.start(["rules"]).await;
    let mut database = cluster.postgres.connect().await;
    eventually("both sets to be saved", async || {
        let count = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM rule_sets");
        count.fetch_one(&mut database).await.unwrap() == 2
    })
    .await;
    wait_for_one_rule_set(&mut database).await;

    // The two announcements can cross on the log, so that a partition gets the older one last.
    let older = "SELECT id, version FROM rule_sets ORDER BY version LIMIT 1";
    let older = sqlx::query_as::<_, (String, i64)>(older);
    let (id, version) = older.fetch_one(&mut database).await.unwrap();
    let payload = serde_json::to_string(&Envelope::new(Event::Rules { id, version })).unwrap();
    let record = FutureRecord::<str, _>::to("slabscout.market-events")
        .partition(5)
        .payload(&payload);
    let producer: FutureProducer = cluster.broker.client().create().unwrap();
    let sent = producer.send(record, Duration::ZERO).await.unwrap();
    eventually("the older announcement to be read", async || {
        let next = "SELECT next_offset FROM partitions WHERE part = 5";
        let next = sqlx::query_scalar::<_, i64>(next);
        next.fetch_one(&mut database).await.unwrap() > sent.offset
    })
    .await;
    wait_for_one_rule_set(&mut database).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn moving_to_postgres_loses_and_repeats_nothing() {
    let site = Site::new(DEAL).await;
    let process = site.run().await;
    site.push(&listing_event("Sent", "70")).await;
    site.expect(&["deal: Sent"]).await;
    site.receiver.inbox().refusal = Some(503);
    site.push(&listing_event("Waiting", "70")).await;
    let cluster = Cluster::around(site).await;
    let site = &cluster.site;
    site.command(&["move-data", "slabscout.db"])
        .await
        .failed_with(&["another slabscout is running"]);
    drop(process);
    site.command(&["move-data", "slabscout.db"])
        .await
        .succeeded()
        .printed(&["deliveries", "Copied"]);
    site.command(&["move-data", "slabscout.db"])
        .await
        .failed_with(&["already has rows"]);

    site.receiver.inbox().refusal = None;
    let _replicas = cluster.start(["ingest", "rules", "notifier"]).await;
    for label in ["Sent", "Waiting", "New"] {
        site.push(&listing_event(label, "70")).await;
    }
    site.expect(&["deal: Sent", "deal: Waiting", "deal: New"])
        .await;
    assert_eq!(site.receiver.inbox().accepted.len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_set_up_is_refused_with_its_cause() {
    let site = Site::new(DEAL).await;
    site.command(&["run", "--role", "rules"])
        .await
        .failed_with(&["Kafka and Postgres"]);
    let mut cluster = Cluster::around(site).await;
    drop(cluster.start(["api"]).await);
    let newer = "INSERT INTO _sqlx_migrations (version, description, success, checksum, \
                 execution_time) VALUES (999, '', true, '', 0)";
    sqlx::query(newer)
        .execute(&mut cluster.postgres.connect().await)
        .await
        .unwrap();
    cluster
        .site
        .command(&["run"])
        .await
        .failed_with(&["written by a newer slabscout"]);

    let site = &mut cluster.site;
    site.configure(&format!(
        "database = '{}'",
        cluster.postgres.url.replace("db-password", "wrong-secret")
    ));
    let refused = site
        .command(&["run"])
        .await
        .failed_with(&["password authentication failed"]);
    assert!(!refused.stderr.contains("wrong-secret"));
    site.configure("kafka.options = { 'linger.msec' = '5' }");
    site.command(&["check"])
        .await
        .failed_with(&["linger.msec", "no such setting"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn it_works_over_tls_with_scram_and_says_why_a_login_fails() {
    let mut site = Site::new(DEAL).await;
    let broker = Broker::start().await;
    let log_in = |site: &mut Site, password: &str, options: &str| {
        let Broker { secure_address, .. } = &broker;
        let login = format!("username = '{}', password = '{password}'", Broker::USER);
        site.configure(&format!(
            "kafka = {{ brokers = '{secure_address}', tls = true, {login}, options = {{ {options} \
             }} }}"
        ));
    };
    let trusting = format!("'ssl.ca.location' = '{}'", broker.certificate().display());

    log_in(&mut site, Broker::PASSWORD, "");
    site.command(&["run"])
        .await
        .failed_with(&["certificate verify failed", "[kafka]"]);
    log_in(&mut site, "wrong-secret", &trusting);
    let refused = site
        .command(&["run"])
        .await
        .failed_with(&["Authentication failed", "[kafka]"]);
    assert!(!refused.stderr.contains("wrong-secret"));

    log_in(&mut site, Broker::PASSWORD, &trusting);
    let process = site.run().await;
    site.push(&listing_event("Mew", "70")).await;
    site.expect(&["deal: Mew"]).await;
    assert!(broker.read("slabscout.alerts", 1).await[0].contains("Mew"));
    let replayed = site.command(&["backtest", "--json"]).await.succeeded();
    assert_eq!(replayed.alerts(), ["deal: Mew"]);
    let log = process.terminate().await.succeeded().stderr;
    assert!(!log.contains(Broker::PASSWORD));
}
