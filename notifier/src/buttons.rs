//! Takes presses of the Claim, Mute and Approve buttons under Telegram messages.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use net::retry::Backoff;
use serde_json::{Value, json};
use store::{Muted, Store, StoreError};

use crate::{ChannelSettings, channels::telegram::Telegram};

const MUTE_FOR: Duration = Duration::from_hours(24);
/// Inside the HTTP client's own timeout.
const POLL_SECONDS: u32 = 15;

#[async_trait]
pub trait ButtonActions: Send + Sync {
    /// The error is for the person who pressed.
    async fn approve(&self, trade: &str, who: &str) -> Result<(), String>;
}

pub struct Buttons {
    /// Every chat of one bot, since Telegram lets a bot have only one poller.
    chats: Vec<Telegram>,
    store: Store,
    approver: Arc<dyn ButtonActions>,
}

impl Buttons {
    /// One for each bot that has listed people.
    pub fn for_channels(
        channels: &[ChannelSettings],
        http: &reqwest::Client,
        store: &Store,
        approver: Arc<dyn ButtonActions>,
    ) -> Vec<Self> {
        let mut chats: Vec<_> = channels
            .iter()
            .filter_map(|channel| channel.telegram(http))
            .filter(|chat| !chat.people.is_empty())
            .collect();
        chats.sort_by_key(|chat| chat.token.fingerprint());
        let bots = chats.chunk_by(|a, b| a.token.expose() == b.token.expose());
        bots.map(|chats| Self {
            chats: chats.to_vec(),
            store: store.clone(),
            approver: approver.clone(),
        })
        .collect()
    }

    pub fn name(&self) -> String {
        format!("the buttons of bot {}", self.chats[0].token.fingerprint())
    }

    pub async fn run(&self) -> Result<(), StoreError> {
        let (bot, mut backoff, mut offset) = (&self.chats[0], Backoff::default(), 0);
        loop {
            let poll = json!({"offset": offset, "timeout": POLL_SECONDS, "allowed_updates": ["callback_query"]});
            let updates = match bot.call("getUpdates", &poll).await {
                Ok(updates) => updates,
                Err(error) => {
                    if backoff.failures() == 0 {
                        tracing::warn!("Telegram's buttons do nothing for now: {error}");
                    }
                    tokio::time::sleep(backoff.failed(error.retry_after)).await;
                    continue;
                }
            };
            backoff.reset();
            // Each action can be repeated safely, so a restart needs no stored offset.
            for update in updates.as_array().into_iter().flatten() {
                offset = update["update_id"]
                    .as_i64()
                    .map_or(offset, |id| id.saturating_add(1));
                let press = &update["callback_query"];
                let (answer, label) = self.press(press).await?;
                let _ = bot
                    .call(
                        "answerCallbackQuery",
                        &json!({"callback_query_id": press["id"], "text": market::text::excerpt(&answer, 190)}),
                    )
                    .await;
                if let Some(label) = label {
                    let keyboard = json!({"inline_keyboard": [[{"text": label, "callback_data": press["data"]}]]});
                    let edit = json!({"chat_id": press["message"]["chat"]["id"], "message_id": press["message"]["message_id"], "reply_markup": keyboard});
                    let _ = bot.call("editMessageReplyMarkup", &edit).await;
                }
            }
        }
    }

    /// Returns what to tell the person, and what the button should now say to everyone.
    async fn press(&self, press: &Value) -> Result<(String, Option<String>), StoreError> {
        let chat = &press["message"]["chat"];
        let names = [
            chat["id"].to_string(),
            format!("@{}", chat["username"].as_str().unwrap_or_default()),
        ];
        let mut ours = self
            .chats
            .iter()
            .filter(|ours| names.contains(&ours.chat_id));
        let Some(who) = ours.find_map(|ours| ours.people.name_of(&press["from"]["id"].to_string()))
        else {
            return Ok(("You are not among this channel's people.".into(), None));
        };
        let (action, subject) = press["data"]
            .as_str()
            .and_then(|data| data.split_once(' '))
            .unwrap_or_default();
        Ok(match (action, subject.parse()) {
            ("claim", Ok(mint)) => match self.store.claim_deal(mint, who).await?.by {
                first if first == who => ("It is yours.".into(), Some(format!("Claimed by {who}"))),
                first => (format!("{first} has already claimed it."), None),
            },
            ("mute", Ok(mint)) => {
                match self.store.silence(Muted::Card(mint), MUTE_FOR, who).await {
                    Err(full @ StoreError::TooMany(..)) => (full.to_string(), None),
                    muted => muted.map(|_| {
                        (
                            "This card is muted for a day.".into(),
                            Some(format!("Muted by {who}")),
                        )
                    })?,
                }
            }
            ("approve", _) => match self.approver.approve(subject, who).await {
                Ok(()) => ("Approved.".into(), Some(format!("Approved by {who}"))),
                Err(why) => (why, None),
            },
            _ => ("That button is unknown.".into(), None),
        })
    }
}
