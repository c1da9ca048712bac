//! What came of reading a venue's payloads.

use std::time::Duration;

use market::{
    Address, Change, Observation, Source,
    time::{self, Timestamp},
};
use store::{Origin, Parked};
use telemetry::Discard;
use venues::{
    collectorcrypt::{Row, decode_row},
    grailswap::{FeedEvent, decode_event},
};

/// A time further ahead than this is a fault, and would make every later observation look stale.
const FURTHEST_AHEAD: Duration = Duration::from_hours(24);

#[derive(Default)]
pub struct Harvest {
    pub observations: Vec<Observation>,
    pub parked: Vec<Parked>,
    /// Rows that are sound but are no ask that we can use.
    pub skipped: Vec<(Address, Discard)>,
}

impl Harvest {
    pub fn add_grailswap_event(&mut self, json: &[u8], now: Timestamp) {
        match decode_event(json, now) {
            Ok(FeedEvent::Market(mut seen)) => {
                if time::between(now, seen.observed_at) > FURTHEST_AHEAD {
                    seen.observed_at = now;
                }
                if let Some(card) = &mut seen.card {
                    card.checked_at = card.checked_at.map(|at| at.min(seen.observed_at));
                }
                self.observations.push(*seen);
            }
            Ok(FeedEvent::Ping) => {}
            Ok(FeedEvent::Other) => Discard::UnknownType.count(),
            Err(cause) => self.parked.push(Parked::new(Origin::GrailSwap, json, &cause)),
        }
    }

    /// Adds a row of CC's `/marketplace`. An ask priced before `standing_until` was already up.
    pub fn add_collectorcrypt_row(&mut self, json: &str, as_of: Timestamp, standing_until: Option<Timestamp>) {
        let Row { mint, card, ask } = match decode_row(json, as_of) {
            Ok(Some(row)) => row,
            Ok(None) => return Discard::OtherMarketplace.count(),
            Err(cause) => return self.parked.push(Parked::new(Origin::CollectorCrypt, json.as_bytes(), &cause)),
        };
        let change = match ask {
            Some(Ok(mut ask)) => {
                ask.priced_at = ask.priced_at.filter(|at| time::between(as_of, *at) <= FURTHEST_AHEAD);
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
            card: Some(card),
            change,
        });
    }
}
