//! What goes over the signer's sockets: one line of JSON each way.

use std::{path::PathBuf, time::Duration};

use market::{Address, Intent, Usdc, time::Timestamp};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
};

use crate::Mandate;

pub(crate) const MAX_REQUEST_BYTES: u64 = 16 << 10;
/// A reply can hold the mandate, with every card that is sellable.
const MAX_REPLY_BYTES: u64 = 16 << 20;
/// Longer than the signer's own calls to its node can take.
const ANSWER_LIMIT: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Request {
    Status,
    /// Whether the mandate would allow all of these, one after the other.
    Check(Vec<Intent>),
    /// Whether the intent's card is of a kind and a collection that could be signed for.
    CheckCard(Intent),
    Sign {
        id: String,
        intent: Intent,
        expires_at: Timestamp,
        transaction: String,
    },
    /// Only on the admin socket.
    Approve(Intent),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub wallet: Address,
    /// Or why there is none.
    pub mandate: Result<Mandate, String>,
    pub used_usdc: Usdc,
    pub used_trades: u32,
    /// Why the signer's own node keeps failing, if it does.
    #[serde(default)]
    pub node_outage: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signed {
    pub transaction: String,
    /// The transaction's id on chain. Unknown if a sponsor pays and has yet to sign.
    pub signature: Option<String>,
    pub blockhash: String,
    /// When the simulation found the blockhash valid.
    pub slot: u64,
    pub moved_usdc: Usdc,
    pub lamports: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{why}")]
pub struct Refusal {
    pub kind: RefusalKind,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefusalKind {
    Mandate,
    NeedsApproval,
    /// The bytes do something other than the intent.
    Mismatch,
    StaleBlockhash,
    WouldFail,
    /// The signer or its node cannot answer now.
    Unavailable,
}

impl RefusalKind {
    pub const ALL: [Self; 6] = [
        Self::Mandate,
        Self::NeedsApproval,
        Self::Mismatch,
        Self::StaleBlockhash,
        Self::WouldFail,
        Self::Unavailable,
    ];

    pub fn name(self) -> &'static str {
        [
            "mandate",
            "needs_approval",
            "mismatch",
            "stale_blockhash",
            "would_fail",
            "unavailable",
        ][self as usize]
    }
}

impl Refusal {
    pub(crate) fn new(kind: RefusalKind, why: impl Into<String>) -> Self {
        Self {
            kind,
            why: why.into(),
        }
    }
}

impl From<venues::VenueError> for Refusal {
    fn from(error: venues::VenueError) -> Self {
        Self::new(RefusalKind::Unavailable, error.to_string())
    }
}

pub(crate) fn mismatch(why: impl Into<String>) -> Refusal {
    Refusal::new(RefusalKind::Mismatch, why)
}

/// Refuses the transaction as a mismatch unless the condition holds.
macro_rules! require {
    ($condition:expr, $($why:tt)+) => {
        if !$condition {
            return Err($crate::protocol::mismatch(format!($($why)+)));
        }
    };
}
pub(crate) use require;

pub(crate) async fn read_line<T: DeserializeOwned>(
    stream: &mut UnixStream,
    max_bytes: u64,
) -> std::io::Result<T> {
    let mut line = Vec::new();
    BufReader::new(stream.take(max_bytes))
        .read_until(b'\n', &mut line)
        .await?;
    Ok(serde_json::from_slice(&line)?)
}

pub(crate) async fn write_line(
    stream: &mut UnixStream,
    value: &impl Serialize,
) -> std::io::Result<()> {
    stream
        .write_all((serde_json::to_string(value)? + "\n").as_bytes())
        .await
}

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
        let exchange = async {
            let mut stream = UnixStream::connect(&self.0).await?;
            write_line(&mut stream, &request).await?;
            read_line(&mut stream, MAX_REPLY_BYTES).await
        };
        let answer = tokio::time::timeout(ANSWER_LIMIT, exchange)
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()));
        // These reasons reach agents and chat, so they leave the socket's path out.
        answer.map_err(|cause| {
            Refusal::new(
                RefusalKind::Unavailable,
                format!("cannot reach the signer: {cause}"),
            )
        })?
    }
}
