//! What goes over the signer's sockets: one line of JSON each way.

use market::{Address, Intent, Usdc, time::Timestamp};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
};

use crate::Mandate;

pub(crate) const MAX_REQUEST_BYTES: u64 = 16 << 10;
/// A reply can hold the mandate, with every card that is sellable.
pub(crate) const MAX_REPLY_BYTES: u64 = 16 << 20;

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
    let line = serde_json::to_string(value)? + "\n";
    stream.write_all(line.as_bytes()).await
}
