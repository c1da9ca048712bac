//! Discord, Telegram, Slack and ntfy, and what decides which alerts reach people.

use std::time::Duration;

use market::TradeState;
use sandbox::{CardSpec, USD, address};
use serde_json::{Value, json};

use crate::harness::{
    DEAL, Site,
    chats::{Chats, telegram_text},
    eventually, listing_event,
    trading::BUY,
};

const SERVICES: [&str; 4] = ["discord", "telegram", "slack", "ntfy"];
const HOSTILE: &str = "@everyone <b>#1_* <!channel> [x](y)";

async fn site(rules: &str, channels: &[(&str, &str)]) -> (Site, Chats) {
    let (mut site, chats) = (Site::new(rules).await, Chats::start().await);
    site.add_channels(
        &channels
            .iter()
            .map(|(kind, more)| chats.channel(kind, more))
            .collect::<Vec<_>>(),
    );
    (site, chats)
}

fn sold(label: &str) -> Value {
    let mut event = listing_event(label, "1");
    (event["type"], event["data"]["reason"]) = (json!("market.listing.removed"), json!("sold"));
    event
}

/// How many alerts these Discord messages stand for.
fn accounted(messages: &[Value]) -> usize {
    messages
        .iter()
        .map(|message| {
            message["content"]
                .as_str()
                .unwrap()
                .split(' ')
                .next()
                .unwrap()
                .parse()
                .unwrap_or(1)
        })
        .sum()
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
    assert!(
        chats
            .log()
            .taken
            .iter()
            .all(|(_, at, ..)| *at >= throttled_at + Duration::from_secs(2))
    );
    let [discord, telegram, slack, ntfy] =
        SERVICES.map(|service| chats.bodies(service, "").remove(0));
    assert_eq!(
        discord["embeds"][0]["title"],
        r"\@everyone \<b\>\#1\_\* \<!channel\> \[x\]\(y\)"
    );
    assert_eq!(discord["allowed_mentions"]["users"], json!(["42"]));
    assert!(
        telegram_text(&telegram).unwrap().contains(HOSTILE)
            && telegram["text"].to_string().contains("tg://user?id=42")
    );
    assert_eq!(
        slack["blocks"][0]["elements"][1]["elements"][0]["text"],
        HOSTILE
    );
    assert!(ntfy["message"].as_str().unwrap().starts_with(HOSTILE));

    site.world().buy(mint, address("buyer"));
    assert!(
        chats.wait_for("discord", "PATCH", 1).await[0]["content"]
            .as_str()
            .unwrap()
            .starts_with("SOLD")
    );
    assert!(
        telegram_text(&chats.wait_for("telegram", "editMessageText", 1).await[0])
            .unwrap()
            .starts_with("SOLD")
    );
    let log = process.terminate().await.succeeded().stderr;
    assert!(
        ["hook-token", "bot-token", "secret-topic"]
            .iter()
            .all(|secret| !log.contains(secret)),
        "{log}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn standing_matches_of_the_longest_names_are_one_digest_that_fits() {
    let (mut site, chats) = site(DEAL, &SERVICES.map(|service| (service, ""))).await;
    site.follow_chain();
    (0..30).for_each(|number| _ = site.list(&["&", "_", "😀"][number % 3].repeat(500), 70));
    let _process = site.run().await;
    for service in SERVICES {
        assert!(
            chats.wait_for(service, "", 1).await[0]
                .to_string()
                .contains("30 standing matches")
        );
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
    let events: Vec<_> = (0..500)
        .map(|number| {
            listing_event(
                &format!("card {number}"),
                &format!("{}.{:02}", 79 - number / 100, 99 - number % 100),
            )
        })
        .collect();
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
    assert!(
        accounted(&messages) == 500 && messages.len() <= 12,
        "{} messages",
        messages.len()
    );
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
    eventually("the other channel to hear", async || {
        site.receiver
            .inbox()
            .accepted
            .iter()
            .any(|alert| alert["type"] == "health.down")
    })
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
        assert!(
            matches!(&chats.wait_for(service, "", 1).await[..], [only] if only.to_string().contains("Steal"))
        );
    }
    site.wait_for_metric("outbox_pending{channel=\"slack\"}", 1)
        .await;
    site.command(&["channel", "failed", "--dropped"])
        .await
        .printed(&["is silenced", "below the channel's priority"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn listed_people_claim_mute_and_approve_from_telegram() {
    let (mut site, chats) = (Site::trading(BUY, "approve").await, Chats::start().await);
    site.add_channels(&[chats.channel("telegram", ", people = { first = 1, second = 2 }")]);
    let _processes = site.run_trading().await;
    let mint = site.list("Mew", 70);
    let buttons: Vec<_> = chats
        .wait_for("telegram", "sendMessage", 2)
        .await
        .iter()
        .flat_map(|message| {
            message["reply_markup"]["inline_keyboard"][0]
                .as_array()
                .unwrap()
                .clone()
        })
        .collect();
    for (number, (user, label, answer)) in [
        (3, "Approve", "not among"),
        (1, "Claim", "yours"),
        (2, "Claim", "first has already"),
        (2, "Mute", "muted"),
        (2, "Approve", "Approved"),
    ]
    .into_iter()
    .enumerate()
    {
        let data = &buttons
            .iter()
            .find(|button| button["text"] == label)
            .unwrap()["callback_data"];
        chats.log().presses.push(json!({"id": "press", "from": {"id": user}, "data": data, "message": {"message_id": 1, "chat": {"id": -100}}}));
        assert!(
            chats
                .wait_for("telegram", "answerCallbackQuery", number + 1)
                .await[number]["text"]
                .as_str()
                .unwrap()
                .contains(answer)
        );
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
    let heard = async |kind: &str| {
        eventually(kind, async || {
            site.receiver
                .inbox()
                .accepted
                .iter()
                .any(|alert| alert["type"] == kind)
        })
        .await
    };
    eventually("a beat", async || !site.requests("beat").is_empty()).await;
    site.world().faults.collectorcrypt_status = Some(503);
    heard("health.down").await;
    let beats = site.requests("beat").len();
    tokio::time::sleep(Duration::from_millis(2_500)).await;
    assert_eq!(site.requests("beat").len(), beats);
    site.world().faults.collectorcrypt_status = None;
    heard("health.up").await;
}
