//! What all of GrailSwap's events share: the envelope that they come in, and what we make of them.

use market::Observation;
use serde::Deserialize;

use crate::loose::Loose;

#[derive(Debug, PartialEq)]
pub enum FeedEvent {
    Market(Box<Observation>),
    /// What one of the wallet's own events shows.
    Wallet(Vec<Observation>),
    /// It names the proposal and no more.
    ProposalReceived,
    Ping,
    /// A type that this release does not read.
    Other,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    bound(deserialize = "'de: 'a, Data: Deserialize<'de> + Default"),
    expecting = "an event object"
)]
pub(super) struct Wire<'a, Data> {
    #[serde(rename = "type")]
    pub kind: Loose<'a>,
    pub created_at: Loose<'a>,
    pub data: Data,
}
