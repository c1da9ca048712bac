//! A node's subscriptions: the marketplace's accounts and logs, and the slot as a heartbeat.

use std::time::Duration;

use futures::{StreamExt, stream, stream::BoxStream};
use market::{Address, text};
use net::{SocketUrl, http};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use solana_account_decoder_client_types::UiAccountEncoding;
use solana_pubsub_client::nonblocking::pubsub_client::{PubsubClient, PubsubClientError};
use solana_rpc_client_types::config::{
    CommitmentConfig, RpcAccountInfoConfig, RpcProgramAccountsConfig, RpcTransactionLogsConfig,
    RpcTransactionLogsFilter,
};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::{accounts::Account, addresses::MARKETPLACE, instructions::Interest};
use crate::{Result, VenueError};

/// The library waits for ever.
const ANSWER_LIMIT: Duration = Duration::from_secs(5);

pub enum Notice {
    Slot(u64),
    Account {
        slot: u64,
        address: Address,
        account: Account,
    },
    Transaction {
        slot: u64,
        signature: String,
        interest: Interest,
    },
}

impl Notice {
    pub fn slot(&self) -> u64 {
        match *self {
            Self::Slot(slot) | Self::Account { slot, .. } | Self::Transaction { slot, .. } => slot,
        }
    }
}

pub struct Socket {
    client: PubsubClient,
    url: SocketUrl,
}

impl Socket {
    pub async fn connect(url: SocketUrl) -> Result<Self> {
        let invalid = |cause: &dyn std::error::Error| broken(&url, &cause.to_string());
        let mut handshake = url
            .0
            .expose()
            .as_str()
            .into_client_request()
            .map_err(|cause| invalid(&cause))?;
        // The library leaves a URL's user and password out of the handshake.
        if let Some(login) = url.0.basic_login() {
            let login = HeaderValue::try_from(login).map_err(|cause| invalid(&cause))?;
            handshake.headers_mut().insert(AUTHORIZATION, login);
        }
        let client = answered(&url, PubsubClient::new(handshake)).await?;
        Ok(Self { client, url })
    }

    /// The stream ends when the connection does.
    pub async fn subscribe(&self) -> Result<BoxStream<'_, Notice>> {
        let commitment = Some(CommitmentConfig::confirmed());
        let account_config = RpcAccountInfoConfig {
            encoding: Some(UiAccountEncoding::Base64),
            commitment,
            ..Default::default()
        };
        let config = RpcProgramAccountsConfig {
            account_config,
            ..Default::default()
        };
        let program = MARKETPLACE.0.into();
        let mentions = RpcTransactionLogsFilter::Mentions(vec![MARKETPLACE.to_string()]);
        let logs_config = RpcTransactionLogsConfig { commitment };
        let subscribe_to_all = async {
            tokio::try_join!(
                self.client.program_subscribe(&program, Some(config)),
                self.client.logs_subscribe(mentions, logs_config),
                self.client.slot_subscribe(),
            )
        };
        // Each comes with a way to unsubscribe, which closing the socket makes needless.
        let ((accounts, _), (logs, _), (slots, _)) = answered(&self.url, subscribe_to_all).await?;

        let accounts = accounts.filter_map(async |notice| {
            Some(Notice::Account {
                slot: notice.context.slot,
                address: notice.value.pubkey.parse().ok()?,
                account: Account::from_reply(&notice.value.account)?,
            })
        });
        let logs = logs.filter_map(async |notice| {
            if notice.value.err.is_some() {
                return None;
            }
            Some(Notice::Transaction {
                slot: notice.context.slot,
                interest: Interest::of_logs(&notice.value.logs),
                signature: notice.value.signature,
            })
        });
        let slots = slots.map(|info| Notice::Slot(info.slot));
        let notices = stream::select_all([accounts.boxed(), logs.boxed(), slots.boxed()]);
        Ok(notices.boxed())
    }

    /// An error about this socket.
    pub fn broken(&self, cause: &str) -> VenueError {
        broken(&self.url, cause)
    }
}

async fn answered<T>(
    url: &SocketUrl,
    call: impl Future<Output = std::result::Result<T, PubsubClientError>>,
) -> Result<T> {
    let outcome = tokio::time::timeout(ANSWER_LIMIT, call)
        .await
        .map_err(|_| broken(url, "it did not answer within 5 s"))?;
    outcome.map_err(|error| match error {
        PubsubClientError::SubscribeFailed { reason, .. } => {
            let needed = "programSubscribe, logsSubscribe and slotSubscribe";
            broken(
                url,
                &format!("slabscout needs {needed}, and it refused one: {reason}"),
            )
        }
        PubsubClientError::ConnectionError(cause) | PubsubClientError::WsError(cause) => {
            broken(url, &http::root_cause(&*cause))
        }
        other => broken(url, &http::root_cause(&other)),
    })
}

fn broken(SocketUrl(url): &SocketUrl, cause: &str) -> VenueError {
    VenueError::unreachable(
        format!("the Solana node's socket ({url})"),
        text::excerpt(&url.redact(cause), 300),
    )
}
