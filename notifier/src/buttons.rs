//! Takes presses of the Claim, Mute and Approve buttons under Telegram messages.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use async_trait::async_trait;
use market::{Address, text};
use net::retry::Backoff;
use serde_json::{Value, json};

use crate::{ChannelSettings, channels::telegram::Telegram};

const MUTE_FOR: Duration = Duration::from_hours(24);
/// Inside the HTTP client's own timeout.
const POLL_SECONDS: u32 = 15;
/// Telegram takes 200.
const ANSWER_CHARS: usize = 190;

/// What the buttons do. Each error is for the person who pressed.
#[async_trait]
pub trait ButtonActions: Send + Sync {
    /// Returns who holds the claim, which is whoever asked first.
    async fn claim(&self, mint: Address, who: &str) -> Result<String, String>;

    async fn mute(&self, mint: Address, span: Duration, who: &str) -> Result<(), String>;

    async fn approve(&self, trade: &str, who: &str) -> Result<(), String>;
}

pub struct Buttons {
    /// Every chat of one bot, since Telegram lets a bot have only one poller. Never empty.
    chats: Vec<Telegram>,
    actions: Arc<dyn ButtonActions>,
}

/// A press that had its effect.
struct Done {
    /// For the person who pressed.
    answer: &'static str,
    /// What the button says to everyone afterwards.
    label: String,
}

impl Buttons {
    /// One for each bot that has listed people.
    pub fn for_channels(
        channels: &[ChannelSettings],
        http: &reqwest::Client,
        actions: Arc<dyn ButtonActions>,
    ) -> Vec<Self> {
        let mut chats_by_bot: BTreeMap<String, Vec<Telegram>> = BTreeMap::new();
        for channel in channels {
            if let Some(chat) = Telegram::new(channel.keys(), http)
                && !chat.people.is_empty()
            {
                let bot = chat.token.fingerprint();
                chats_by_bot.entry(bot).or_default().push(chat);
            }
        }
        let mut all = Vec::new();
        for chats in chats_by_bot.into_values() {
            let actions = actions.clone();
            all.push(Self { chats, actions });
        }
        all
    }

    pub fn name(&self) -> String {
        format!("the buttons of bot {}", self.bot().token.fingerprint())
    }

    fn bot(&self) -> &Telegram {
        &self.chats[0]
    }

    pub async fn run(&self) -> Result<(), Infallible> {
        let mut backoff = Backoff::default();
        // Each action can be repeated safely, so a restart needs no stored offset.
        let mut offset = 0;
        loop {
            let poll = json!({
                "offset": offset,
                "timeout": POLL_SECONDS,
                "allowed_updates": ["callback_query"],
            });
            let updates = match self.bot().call("getUpdates", &poll).await {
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
            for update in updates.as_array().into_iter().flatten() {
                if let Some(id) = update["update_id"].as_i64() {
                    offset = id.saturating_add(1);
                }
                let press = &update["callback_query"];
                match self.act_on(press).await {
                    Ok(done) => {
                        self.answer(press, done.answer).await;
                        self.relabel(press, &done.label).await;
                    }
                    Err(why) => self.answer(press, &why).await,
                }
            }
        }
    }

    async fn act_on(&self, press: &Value) -> Result<Done, String> {
        let Some(who) = self.who_pressed(press) else {
            return Err("You are not among this channel's people.".into());
        };
        let data = press["data"].as_str().unwrap_or_default();
        let (action, subject) = data.split_once(' ').unwrap_or_default();
        match (action, subject.parse::<Address>()) {
            ("claim", Ok(mint)) => {
                let holder = self.actions.claim(mint, who).await?;
                if holder != who {
                    return Err(format!("{holder} has already claimed it."));
                }
                Ok(Done {
                    answer: "It is yours.",
                    label: format!("Claimed by {who}"),
                })
            }
            ("mute", Ok(mint)) => {
                self.actions.mute(mint, MUTE_FOR, who).await?;
                Ok(Done {
                    answer: "This card is muted for a day.",
                    label: format!("Muted by {who}"),
                })
            }
            ("approve", _) => {
                self.actions.approve(subject, who).await?;
                Ok(Done {
                    answer: "Approved.",
                    label: format!("Approved by {who}"),
                })
            }
            _ => Err("That button is unknown.".into()),
        }
    }

    /// The person's name among the `people` of the chat that the button is in.
    fn who_pressed(&self, press: &Value) -> Option<&str> {
        let chat = &press["message"]["chat"];
        let number = chat["id"].to_string();
        let handle = format!("@{}", chat["username"].as_str().unwrap_or_default());
        let user = press["from"]["id"].to_string();
        self.chats
            .iter()
            .filter(|ours| ours.chat_id == number || ours.chat_id == handle)
            .find_map(|ours| ours.people.name_of(&user))
    }

    async fn answer(&self, press: &Value, words: &str) {
        let answer = json!({
            "callback_query_id": press["id"],
            "text": text::excerpt(words, ANSWER_CHARS),
        });
        // Telegram refuses a late answer, and the action stands in any case.
        let _ = self.bot().call("answerCallbackQuery", &answer).await;
    }

    async fn relabel(&self, press: &Value, label: &str) {
        let button = json!({"text": label, "callback_data": press["data"]});
        let edit = json!({
            "chat_id": press["message"]["chat"]["id"],
            "message_id": press["message"]["message_id"],
            "reply_markup": {"inline_keyboard": [[button]]},
        });
        // The message may have been deleted.
        let _ = self.bot().call("editMessageReplyMarkup", &edit).await;
    }
}
