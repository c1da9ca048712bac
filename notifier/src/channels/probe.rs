//! What can be learnt about a channel without posting to it.

use net::{Endpoint, http};
use serde_json::json;

use super::{SendError, discord::Discord, exchange, ntfy::Ntfy, slack::Slack, telegram::Telegram};

/// How far a check got. Only a message can show the rest.
pub enum Probe {
    /// The service knows the destination, and takes our credentials.
    Confirmed,
    /// Its server answers.
    Reachable,
}

/// Asks the server's front page, and not the hook, since a receiver may act on any request to that.
pub(crate) async fn reach(http: &reqwest::Client, url: &Endpoint) -> Result<Probe, SendError> {
    let mut root = url.expose().clone();
    root.set_path("/");
    root.set_query(None);
    http::send(http.head(root), "the receiver", 1 << 16)
        .await
        .map_err(SendError::passing)?;
    Ok(Probe::Reachable)
}

impl Discord {
    /// A GET describes the webhook.
    pub(crate) async fn probe(&self) -> Result<Probe, SendError> {
        let webhook = exchange(
            "Discord",
            &self.url,
            self.http.get(self.url.expose().clone()),
        )
        .await?;
        Ok(if webhook["id"].is_string() {
            Probe::Confirmed
        } else {
            Probe::Reachable
        })
    }
}

impl Telegram {
    pub(crate) async fn probe(&self) -> Result<Probe, SendError> {
        self.call("getChat", &json!({"chat_id": self.chat_id}))
            .await?;
        Ok(Probe::Confirmed)
    }
}

impl Slack {
    /// A hook takes only messages, but says in a word whether it still exists.
    pub(crate) async fn probe(&self) -> Result<Probe, SendError> {
        const GONE: [&str; 7] = [
            "no_service",
            "no_active_hooks",
            "no_team",
            "team_disabled",
            "invalid_token",
            "channel_not_found",
            "channel_is_archived",
        ];
        let reply = http::send(self.http.get(self.url.expose().clone()), "Slack", 1 << 20).await;
        let reply = reply.map_err(SendError::passing)?;
        match GONE
            .into_iter()
            .find(|word| reply.body.trim_ascii() == word.as_bytes())
        {
            Some(word) => Err(SendError::passing(format!(
                "Slack answered {}: {word}",
                reply.status
            ))),
            None => Ok(Probe::Reachable),
        }
    }
}

impl Ntfy {
    /// Its account page refuses a wrong token. Whether the token may write to the topic is not
    /// shown.
    pub(crate) async fn probe(&self) -> Result<Probe, SendError> {
        let mut url = self.root();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend([
                "v1",
                if self.token.is_some() {
                    "account"
                } else {
                    "health"
                },
            ]);
        }
        self.send(self.http.get(url)).await?;
        Ok(Probe::Reachable)
    }
}
