//! Discord, Telegram, Slack and ntfy, and what decides which alerts reach people.

use std::time::Duration;

use market::TradeState;
use sandbox::{CardSpec, USD, address};
use serde_json::{Value, json};

use crate::harness::{
    DEAL, FLIP, Site,
    chats::{Chats, telegram_text},
    eventually, listing_event,
    trading::BUY,
};

const SERVICES: [&str; 4] = ["discord", "telegram", "slack", "ntfy"];
const HOSTILE: &str = "@everyone <b>#1_* <!channel> [x](y)";

/// Each channel is its kind and any further keys.
async fn site(rules: &str, channels: &[(&str, &str)]) -> (Site, Chats) {
    let mut site = Site::new(rules).await;
    let chats = Chats::start().await;
    let tables: Vec<_> = channels
        .iter()
        .map(|(kind, more)| chats.channel(kind, more))
        .collect();
    site.add_channels(&tables);
    (site, chats)
}

fn sold(label: &str) -> Value {
    let mut event = listing_event(label, "1");
    event["type"] = json!("market.listing.removed");
    event["data"]["reason"] = json!("sold");
    event
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// How many alerts these Discord messages stand for. A digest starts with its count.
fn accounted(messages: &[Value]) -> usize {
    let mut count = 0;
    for message in messages {
        let (first_word, _) = text(&message["content"]).split_once(' ').unwrap();
        count += first_word.parse::<usize>().unwrap_or(1);
    }
    count
}

#[tokio::test(flavor = "multi_thread")]
async fn each_service_gets_the_whole_deal_as_text_after_its_own_429() {
    let people = ", people = { owner-a = 42 }";
    let (mut site, chats) = site(
        &format!("{DEAL}owner = 'owner-a'"),
        &[
            ("discord", people),
            ("telegram", people),
            ("slack", people),
            ("ntfy", ""),
        ],
    )
    .await;
    site.follow_chain();
    let mint = site.world().mint(CardSpec {
        image: Some("https://pictures.example/1.png".into()),
        ..CardSpec::insured(HOSTILE, 100)
    });
    site.bid(mint, "bidder", 60);
    chats.log().throttle = SERVICES.into();
    let process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 1).await;
    site.world().list(mint, 70 * USD);
    for service in SERVICES {
        let text = chats.wait_for(service, "", 1).await[0]
            .to_string()
            .replace("\\\\", "");
        for part in [
            "pictures.example/1.png",
            "PSA GEM-MT 10",
            "$70.00",
            "insured $100.00",
            "value checked",
            "30% under",
            "funded bid $60.00",
            "deal",
            &format!("solana/{mint}"),
        ] {
            assert!(text.contains(part), "{service} lacks {part}: {text}");
        }
    }
    let throttled_at = chats.log().throttled_at.unwrap();
    for request in &chats.log().taken {
        assert!(request.at >= throttled_at + Duration::from_secs(2));
    }
    let [discord, telegram, slack, ntfy] =
        SERVICES.map(|service| chats.bodies(service, "").remove(0));
    assert_eq!(
        discord["embeds"][0]["title"],
        r"@everyone \<b>#1\_\* \<!channel> [x](y)"
    );
    assert_eq!(discord["allowed_mentions"]["users"], json!(["42"]));
    assert!(telegram_text(&telegram).unwrap().contains(HOSTILE));
    assert!(text(&telegram["text"]).contains("tg://user?id=42"));
    assert_eq!(
        slack["blocks"][0]["elements"][1]["elements"][0]["text"],
        HOSTILE
    );
    assert!(text(&ntfy["message"]).starts_with(HOSTILE));

    site.world().buy(mint, address("buyer"));
    let edits = chats.wait_for("discord", "PATCH", 1).await;
    assert!(text(&edits[0]["content"]).starts_with("SOLD"));
    let edits = chats.wait_for("telegram", "editMessageText", 1).await;
    assert!(telegram_text(&edits[0]).unwrap().starts_with("SOLD"));
    let log = process.terminate().await.succeeded().stderr;
    for secret in ["hook-token", "bot-token", "secret-topic"] {
        assert!(!log.contains(secret), "{log}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn standing_matches_of_the_longest_names_are_one_digest_that_fits() {
    let (mut site, chats) = site(DEAL, &SERVICES.map(|service| (service, ""))).await;
    site.follow_chain();
    for letter in ["&", "_", "😀"].repeat(10) {
        site.list(&letter.repeat(500), 70);
    }
    let _process = site.run().await;
    for service in SERVICES {
        let messages = chats.wait_for(service, "", 1).await;
        assert!(messages[0].to_string().contains("30 standing matches"));
    }
    site.list(&"_😀<".repeat(300), 70);
    for service in SERVICES {
        assert_eq!(chats.wait_for(service, "", 2).await.len(), 2);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_burst_keeps_inside_the_limits_puts_the_best_first_and_slows_no_other_channel() {
    let (site, chats) = site(DEAL, &[("discord", "")]).await;
    let _process = site.run().await;
    chats.log().throttle = vec!["discord"];
    let mut events = Vec::new();
    for number in 0..500 {
        let cents = 7_999 - number;
        let price = format!("{}.{:02}", cents / 100, cents % 100);
        events.push(listing_event(&format!("card {number}"), &price));
    }
    for events in events.chunks(25) {
        futures::future::join_all(events.iter().map(|event| site.push(event))).await;
    }
    eventually("the webhook to have all", async || {
        site.receiver.alerts().len() == 500
    })
    .await;
    eventually("Discord to account for all", async || {
        accounted(&chats.bodies("discord", "")) >= 500
    })
    .await;
    let messages = chats.wait_for("discord", "", 1).await;
    assert_eq!(accounted(&messages), 500);
    assert!(messages.len() <= 12, "{} messages", messages.len());
    assert!(
        messages
            .iter()
            .any(|message| message.to_string().contains("$75.00")),
        "the best deal is not shown"
    );
    let counted = async |outcome| {
        site.metric(&format!(
            "deliveries_total{{channel=\"discord\",outcome=\"{outcome}\"}}"
        ))
        .await
        .unwrap()
    };
    eventually("the counts to agree", async || {
        counted("delivered").await + counted("digested").await == 500.0
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revoked_destination_is_disabled_keeps_its_alerts_and_drops_those_that_have_gone() {
    let (site, chats) = site(DEAL, &[("discord", "")]).await;
    site.command(&["channel", "test", "discord"])
        .await
        .succeeded();
    assert!(
        chats.bodies("discord", "")[0]
            .to_string()
            .contains("A sample")
    );
    chats.log().revoked = true;
    site.command(&["channel", "test", "discord"])
        .await
        .failed_with(&["Unknown Webhook"]);
    let process = site.run().await;
    site.push(&listing_event("Kept", "70")).await;
    process.wait_for_log("channel discord is disabled").await;
    site.push(&listing_event("Gone", "60")).await;
    site.push(&sold("Gone")).await;
    site.hears("health.down", "channel discord is disabled")
        .await;
    process.terminate().await.succeeded();

    chats.log().revoked = false;
    let _process = site.run().await;
    site.command(&["channel", "list"])
        .await
        .succeeded()
        .printed(&["DISABLED", "Unknown Webhook"]);
    assert_eq!(chats.bodies("discord", "").len(), 1);
    site.command(&["channel", "retry", "discord"])
        .await
        .succeeded()
        .printed(&["2 alerts"]);
    assert_eq!(
        chats.wait_for("discord", "", 2).await[1]["embeds"][0]["title"],
        "Kept"
    );
    site.command(&["channel", "failed", "--dropped"])
        .await
        .printed(&["sold before it could be sent"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn priority_silences_and_quiet_hours_decide_who_hears() {
    let hour = jiff::Timestamp::now().as_second() / 3_600 % 24;
    let quiet = format!(
        ", time_zone = 'UTC', quiet_hours = '{hour}:00-{}:00'",
        (hour + 2) % 24
    );
    let rules = format!(
        "{DEAL}min_price_usdc = 50\n[[rule]]\nid = 'steal'\npriority = 'high'\nmax_price_usdc = 49"
    );
    let (site, chats) = site(
        &rules,
        &[("discord", ", min_priority = 'high'"), ("slack", &quiet)],
    )
    .await;
    let _process = site.run().await;
    site.command(&[
        "silence",
        "add",
        "--card",
        &address("Muted").to_string(),
        "--for",
        "1h",
    ])
    .await
    .succeeded();
    site.command(&["silence", "add", "--rule", "deal", "--for", "1ms"])
        .await
        .succeeded();
    for (label, price) in [("Plain", "70"), ("Muted", "10"), ("Steal", "40")] {
        site.push(&listing_event(label, price)).await;
    }
    site.expect(&["deal: Plain", "steal: Steal"]).await;
    for service in ["discord", "slack"] {
        let messages = chats.wait_for(service, "", 1).await;
        assert_eq!(messages.len(), 1);
        assert!(messages[0].to_string().contains("Steal"));
    }
    site.wait_for_metric("outbox_pending{channel=\"slack\"}", 1)
        .await;
    site.command(&["channel", "failed", "--dropped"])
        .await
        .printed(&["is silenced", "below the channel's priority"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn listed_people_claim_mute_and_approve_from_telegram() {
    let mut site = Site::trading(BUY, "approve").await;
    let chats = Chats::start().await;
    site.add_channels(&[chats.channel("telegram", ", people = { first = 1, second = 2 }")]);
    let _processes = site.run_trading().await;
    let mint = site.list("Mew", 70);
    let mut buttons = Vec::new();
    for message in chats.wait_for("telegram", "sendMessage", 2).await {
        let row = &message["reply_markup"]["inline_keyboard"][0];
        buttons.extend(row.as_array().unwrap().clone());
    }
    let presses = [
        (3, "Approve", "not among"),
        (1, "Claim", "yours"),
        (2, "Claim", "first has already"),
        (2, "Mute", "muted"),
        (2, "Approve", "Approved"),
    ];
    for (number, (user, label, answer)) in presses.into_iter().enumerate() {
        let button = buttons
            .iter()
            .find(|button| button["text"] == label)
            .unwrap();
        chats.log().presses.push(json!({
            "id": "press",
            "from": {"id": user},
            "data": button["callback_data"],
            "message": {"message_id": 1, "chat": {"id": -100}},
        }));
        let answers = chats
            .wait_for("telegram", "answerCallbackQuery", number + 1)
            .await;
        assert!(text(&answers[number]["text"]).contains(answer));
    }
    site.trade(mint, TradeState::Confirmed).await;
    site.command(&["silence", "list"])
        .await
        .printed(&[&mint.to_string(), "second"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stale_source_is_an_alert_and_stops_the_heartbeat() {
    let mut site = Site::new(DEAL).await;
    site.configure(&format!(
        "collectorcrypt.enabled = true\nstale_after = '2s'\nheartbeat_interval = \
         '1s'\nheartbeat_url = '{}/cards/publicNft/beat'",
        site.sandbox.url
    ));
    let _process = site.run().await;
    eventually("a beat", async || !site.requests("beat").is_empty()).await;
    site.world().faults.collectorcrypt_status = Some(503);
    site.hears("health.down", "").await;
    let beats = site.requests("beat").len();
    tokio::time::sleep(Duration::from_millis(2_500)).await;
    assert_eq!(site.requests("beat").len(), beats);
    site.world().faults.collectorcrypt_status = None;
    site.hears("health.up", "").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_proxys_error_page_is_an_outage() {
    for refusal in [
        (401, ""),
        (403, r#"{"message": "Forbidden", "code": 0}"#),
        (404, "<html><h1>404 Not Found</h1></html>"),
        (410, "Gone"),
    ] {
        let (site, chats) = site(DEAL, &SERVICES.map(|service| (service, ""))).await;
        chats.log().refusal = Some(refusal);
        let process = site.run().await;
        site.push(&listing_event("Patient", "70")).await;
        eventually("each service to be refused", async || {
            let log = chats.log();
            SERVICES.iter().all(|service| log.refused.contains(service))
        })
        .await;
        chats.log().refusal = None;
        for service in SERVICES {
            let messages = chats.wait_for(service, "", 1).await;
            assert!(
                messages[0].to_string().contains("Patient"),
                "{service} after {refusal:?}"
            );
        }
        assert!(!process.log().contains("is disabled"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_services_own_word_disables_its_channel() {
    let (site, chats) = site(DEAL, &SERVICES.map(|service| (service, ""))).await;
    chats.log().revoked = true;
    let process = site.run().await;
    site.push(&listing_event("Mew", "70")).await;
    for service in SERVICES {
        process
            .wait_for_log(&format!("channel {service} is disabled"))
            .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_disabled_channels_alerts_are_given_up_in_time() {
    let (site, chats) = site(DEAL, &[("discord", ", give_up_after = '2s'")]).await;
    chats.log().revoked = true;
    let process = site.run().await;
    site.push(&listing_event("Tried", "70")).await;
    process.wait_for_log("channel discord is disabled").await;
    site.push(&listing_event("Untried", "70")).await;
    eventually("both alerts to fail", async || {
        let failed = site.command(&["channel", "failed"]).await.stdout;
        failed.contains("Tried") && failed.contains("Untried")
    })
    .await;
    site.command(&["channel", "failed"])
        .await
        .printed(&["not delivered within 2 s"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_message_holds_up_no_other() {
    let (site, chats) = site(DEAL, &[("slack", "")]).await;
    chats.log().refusal = Some((400, "invalid_payload"));
    let process = site.run().await;
    site.push(&listing_event("Unwanted", "10")).await;
    process.wait_for_log("invalid_payload").await;
    chats.log().refusal = None;
    site.push(&listing_event("Welcome", "70")).await;
    let messages = chats.wait_for("slack", "", 1).await;
    assert!(messages[0].to_string().contains("Welcome"));
    site.command(&["channel", "failed"])
        .await
        .printed(&["Unwanted", "invalid_payload"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_listing_is_one_message_that_names_its_rules_and_their_owners() {
    let mut rules = String::new();
    for owner in ["ana", "ben"] {
        rules += &DEAL.replace("deal", &format!("{owner}s-list"));
        rules += &format!("owner = '{owner}'\n");
    }
    let people = ", people = { ana = 1, ben = 2 }";
    let channels = [
        ("discord", people),
        ("telegram", people),
        ("slack", people),
        ("ntfy", ""),
    ];
    let (site, chats) = site(&rules, &channels).await;
    let _process = site.run().await;
    site.push(&listing_event("Mew", "70")).await;
    site.expect(&["anas-list: Mew", "bens-list: Mew"]).await;
    // A second message about Mew, which is the better deal, would come before this one.
    site.push(&listing_event("Eevee", "75")).await;
    for service in SERVICES {
        let messages = chats.wait_for(service, "", 2).await;
        let first = messages[0].to_string();
        for part in ["Mew", "anas-list", "bens-list"] {
            assert!(first.contains(part), "{service} lacks {part}: {first}");
        }
        assert!(messages[1].to_string().contains("Eevee"));
    }
    let discord = chats.bodies("discord", "");
    assert_eq!(discord[0]["allowed_mentions"]["users"], json!(["1", "2"]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deal_that_is_also_a_flip_shows_both() {
    let (mut site, chats) = site(&format!("{DEAL}{FLIP}"), &[("discord", "")]).await;
    site.follow_chain();
    let mint = site.mint("Mew");
    site.bid(mint, "bidder", 90);
    let _process = site.run().await;
    site.wait_for_metric("inventory{item=\"cards\"}", 1).await;
    // A flip waits for a read of the chain, so the chat is down until both alerts are there.
    chats.log().refusal = Some((503, "busy"));
    site.world().list(mint, 70 * USD);
    site.expect(&["deal: Mew", "flip: Mew"]).await;
    chats.log().refusal = None;
    let message = chats.wait_for("discord", "", 1).await[0].to_string();
    for part in ["DEAL", "FLIP", "profit"] {
        assert!(message.contains(part), "no {part} in {message}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn telegram_posts_in_a_topic_and_names_none_for_general() {
    for (topic, sent) in [(77, json!(77)), (1, Value::Null)] {
        let key = format!(", message_thread_id = {topic}");
        let (site, chats) = site(DEAL, &[("telegram", &key)]).await;
        site.command(&["channel", "test", "telegram"])
            .await
            .succeeded();
        assert_eq!(chats.bodies("telegram", "")[0]["message_thread_id"], sent);
    }
    let (site, _chats) = site(DEAL, &[("slack", ", message_thread_id = 77")]).await;
    site.command(&["channel", "test", "slack"])
        .await
        .failed_with(&["does not take it"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn discord_shows_no_backslashes_in_ordinary_titles() {
    const TITLE: &str = "2001 #7 Ho-Oh: Neo (1st Ed.) PSA 10";
    let (mut site, chats) = site(DEAL, &[("discord", "")]).await;
    site.follow_chain();
    site.list(TITLE, 60);
    site.list("[x](y) *z*", 70);
    let _process = site.run().await;
    let digest = chats.wait_for("discord", "", 1).await.remove(0);
    let description = text(&digest["embeds"][0]["description"]);
    // A link's label would show its backslashes, so no card's name is in one.
    for name in [TITLE, r"\[x\](y) \*z\*"] {
        assert!(
            description.contains(&format!("{name} [Open](")),
            "{description}"
        );
    }

    site.list(TITLE, 50);
    let single = chats.wait_for("discord", "", 2).await.remove(1);
    assert_eq!(single["embeds"][0]["title"], TITLE);
    assert!(!single.to_string().contains(r"\\"), "{single}");
}
