//! The caller's side of a socket.

use std::{io, path::PathBuf, time::Duration};

use market::{Intent, time::Timestamp};
use serde::de::DeserializeOwned;
use tokio::{net::UnixStream, time::timeout};

use crate::{
    Refusal, Signed, Status,
    protocol::{MAX_REPLY_BYTES, Request, read_line, write_line},
    refusal::unavailable,
};

/// Longer than the signer's own calls to its node can take.
const ANSWER_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Client(pub PathBuf);

impl Client {
    pub async fn status(&self) -> Result<Status, Refusal> {
        self.ask(Request::Status).await
    }

    pub async fn check(&self, intents: Vec<Intent>) -> Result<(), Refusal> {
        self.ask(Request::Check(intents)).await
    }

    pub async fn check_card(&self, intent: Intent) -> Result<(), Refusal> {
        self.ask(Request::CheckCard(intent)).await
    }

    /// Asking again about the same trade and bytes gives the same signature, and spends nothing
    /// more.
    pub async fn sign(
        &self,
        id: &str,
        intent: Intent,
        expires_at: Timestamp,
        transaction: &str,
    ) -> Result<Signed, Refusal> {
        self.ask(Request::Sign {
            id: id.into(),
            intent,
            expires_at,
            transaction: transaction.into(),
        })
        .await
    }

    pub async fn approve(&self, intent: Intent) -> Result<(), Refusal> {
        self.ask(Request::Approve(intent)).await
    }

    async fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T, Refusal> {
        let answer = match timeout(ANSWER_LIMIT, self.exchange(&request)).await {
            Ok(answer) => answer,
            Err(elapsed) => Err(io::Error::from(elapsed)),
        };
        // These reasons reach agents and chat, so they leave the socket's path out.
        answer.map_err(|cause| unavailable(format!("cannot reach the signer: {cause}")))?
    }

    async fn exchange<T: DeserializeOwned>(&self, request: &Request) -> io::Result<T> {
        let mut stream = UnixStream::connect(&self.0).await?;
        write_line(&mut stream, request).await?;
        read_line(&mut stream, MAX_REPLY_BYTES).await
    }
}
