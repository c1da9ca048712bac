//! What came of reading a venue's payloads.

use std::time::Duration;

use market::{Address, Card, Change, Discard, Event, Observation, Source, time, time::Timestamp};
use store::{Parked, ParkedBy};
use venues::{
    collectorcrypt::{Row, decode_row},
    grailswap::{FeedEvent, decode_event},
};

/// A time further ahead than this is a fault, and would make every later observation look stale.
const FURTHEST_AHEAD: Duration = Duration::from_hours(24);

const FRESH_BID: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct EventBatch {
    pub observations: Vec<Observation>,
    /// What is not about one card.
    pub events: Vec<Event>,
    pub proposals_changed: bool,
    pub parked: Vec<Parked>,
    /// Rows about another chain.
    pub foreign_rows: usize,
    /// Rows that are sound but are no ask that we can use.
    pub skipped: Vec<(Address, Discard)>,
}

impl From<Vec<Observation>> for EventBatch {
    fn from(observations: Vec<Observation>) -> Self {
        Self {
            observations,
            ..Self::default()
        }
    }
}

impl From<Event> for EventBatch {
    fn from(event: Event) -> Self {
        Self {
            events: vec![event],
            ..Self::default()
        }
    }
}

impl EventBatch {
    pub(crate) fn cards(&self) -> Vec<(Address, Card)> {
        self.observations
            .iter()
            .filter_map(|seen| Some((seen.mint, seen.card.clone()?)))
            .collect()
    }

    pub fn add_grailswap_event(&mut self, json: &[u8], now: Timestamp) {
        match decode_event(json, now) {
            Ok(FeedEvent::Market(seen)) => self.add_market_event(*seen, now),
            Ok(FeedEvent::Wallet(observations)) => self.add_wallet_event(observations, now),
            Ok(FeedEvent::ProposalReceived) => self.proposals_changed = true,
            Ok(FeedEvent::Ping) => {}
            Ok(FeedEvent::Other) => telemetry::discarded(Discard::UnknownType),
            Err(cause) => self
                .parked
                .push(Parked::new(ParkedBy::GrailSwap, json, &cause)),
        }
    }

    fn add_market_event(&mut self, mut seen: Observation, now: Timestamp) {
        if time::between(now, seen.observed_at) > FURTHEST_AHEAD {
            seen.observed_at = now;
        }
        if let Some(card) = &mut seen.card {
            card.checked_at = card.checked_at.map(|at| at.min(seen.observed_at));
        }
        self.observations.push(seen);
    }

    fn add_wallet_event(&mut self, mut observations: Vec<Observation>, now: Timestamp) {
        for seen in &mut observations {
            seen.observed_at = seen.observed_at.min(now);
        }
        // The wallet's feed replays a week, and an old sale is all of that which still holds.
        let still_holds = observations.iter().all(|seen| {
            matches!(seen.change, Change::Sale(_))
                || time::between(seen.observed_at, now) < FRESH_BID
        });
        if still_holds {
            self.observations.extend(observations);
        } else {
            telemetry::discarded(Discard::Stale);
        }
    }

    /// Adds a row of CC's `/marketplace`. An ask priced before `standing_until` was already up.
    pub fn add_collectorcrypt_row(
        &mut self,
        json: &str,
        as_of: Timestamp,
        standing_until: Option<Timestamp>,
    ) {
        let Row {
            mint, card, ask, ..
        } = match decode_row(json, as_of) {
            Ok(Some(row)) => row,
            Ok(None) => {
                self.foreign_rows += 1;
                telemetry::discarded(Discard::OtherMarketplace);
                return;
            }
            Err(cause) => {
                let row = Parked::new(ParkedBy::CollectorCrypt, json.as_bytes(), &cause);
                self.parked.push(row);
                return;
            }
        };
        let change = match ask {
            Some(Ok(mut ask)) => {
                ask.priced_at = ask
                    .priced_at
                    .filter(|at| time::between(as_of, *at) <= FURTHEST_AHEAD);
                ask.standing = standing_until.is_some() && ask.priced_at <= standing_until;
                Change::Ask(ask)
            }
            Some(Err(reason)) => {
                self.skipped.push((mint, reason));
                Change::Facts
            }
            None => Change::Facts,
        };
        self.observations.push(Observation {
            mint,
            source: Source::CollectorCrypt,
            observed_at: as_of,
            slot: 0,
            card: Some(card),
            change,
        });
    }
}
