//! The market feed's events. Polling, webhooks and backtests all read them here.

use market::{
    Ask, Card, Change, Grade, Observation, Percent, Removed, Source, Usdc, time::Timestamp,
};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::wallet;
use crate::{PayloadError, loose::Loose};

const CREATED: &str = "market.listing.created";
const PRICE_CHANGED: &str = "market.listing.price_changed";
const REMOVED: &str = "market.listing.removed";
const PRICE_ALERT: &str = "price.alert";

/// GrailSwap's own six filters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filters {
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_number")]
    max_price_usdc: Option<Usdc>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_number")]
    max_price_to_insured_pct: Option<Percent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name_contains: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    franchise: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    grader: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_number")]
    min_grade: Option<Grade>,
}

/// Writes our decimal text as a JSON number, digit for digit.
fn as_number<S: Serializer>(
    value: &Option<impl ToString>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let number = value
        .as_ref()
        .map(|value| RawValue::from_string(value.to_string()))
        .transpose();
    number
        .map_err(serde::ser::Error::custom)?
        .serialize(serializer)
}

/// Which events a cursor or a webhook asks for.
#[derive(Clone, Debug, Serialize)]
pub struct Selection {
    #[serde(rename = "events")]
    pub(super) types: &'static [&'static str],
    #[serde(skip_serializing_if = "Option::is_none")]
    filters: Option<Filters>,
}

impl Selection {
    /// Asks and removals. Removals are never implied, so both forms name them.
    pub fn market(filters: Option<&Filters>) -> Self {
        match filters.filter(|filters| **filters != Filters::default()) {
            None => Self {
                types: &[CREATED, PRICE_CHANGED, REMOVED],
                filters: None,
            },
            Some(filters) => Self {
                types: &[PRICE_ALERT, REMOVED],
                filters: Some(filters.clone()),
            },
        }
    }

    pub fn wallet() -> Self {
        Self {
            types: &wallet::TYPES,
            filters: None,
        }
    }

    /// Whether every ask on the chain should show up in it.
    pub fn is_whole_market(&self) -> bool {
        self.types.contains(&CREATED)
    }

    pub(super) fn filters_json(&self) -> Option<String> {
        serde_json::to_string(self.filters.as_ref()?).ok()
    }

    pub(super) fn name(&self) -> String {
        self.types.join(",") + &self.filters_json().unwrap_or_default()
    }
}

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

/// GrailSwap's manual names these facts but not every key. `seller`, `name`, `set`, `franchise`,
/// `grade` and `grader` are inferred.
#[derive(Default, Deserialize)]
#[serde(
    default,
    bound(deserialize = "'de: 'a"),
    expecting = "an object in `data`"
)]
struct MarketData<'a> {
    listing_event_type: Loose<'a>,
    mint: Loose<'a>,
    seller: Loose<'a>,
    name: Loose<'a>,
    set: Loose<'a>,
    franchise: Loose<'a>,
    grade: Loose<'a>,
    grader: Loose<'a>,
    price_usdc: Loose<'a>,
    previous_price_usdc: Loose<'a>,
    insured_value_usdc: Loose<'a>,
    insured_value_as_of: Loose<'a>,
    observed_at: Loose<'a>,
    reason: Loose<'a>,
}

fn is_market(kind: &Loose<'_>) -> bool {
    [CREATED, PRICE_CHANGED, REMOVED, PRICE_ALERT]
        .iter()
        .any(|known| kind.is(known))
}

/// An event that carries no time of its own was observed at `fallback_time`.
pub fn decode_event(json: &[u8], fallback_time: Timestamp) -> Result<FeedEvent, PayloadError> {
    let json =
        str::from_utf8(json).map_err(|_| PayloadError::Json("the text is not UTF-8".into()))?;
    let other = |kind: &Loose<'_>| match kind.text() {
        None => Err(PayloadError::Missing("type")),
        Some("ping") => Ok(FeedEvent::Ping),
        Some(kind) if wallet::TYPES.contains(&kind) => wallet::decode(json, fallback_time),
        Some(_) => Ok(FeedEvent::Other),
    };
    match serde_json::from_str::<Wire<'_, MarketData<'_>>>(json) {
        Ok(event) if is_market(&event.kind) => {
            observe(&event, fallback_time).map(|seen| FeedEvent::Market(Box::new(seen)))
        }
        Ok(event) => other(&event.kind),
        // Other types are free to shape `data` as they like.
        Err(error) => match serde_json::from_str::<Wire<'_, Loose<'_>>>(json) {
            Ok(event) if !is_market(&event.kind) => other(&event.kind),
            _ => Err(error.into()),
        },
    }
}

fn observe(
    event: &Wire<'_, MarketData<'_>>,
    fallback_time: Timestamp,
) -> Result<Observation, PayloadError> {
    let data = &event.data;
    let mint = data.mint.required_address("data.mint")?;
    let observed_at = data
        .observed_at
        .timestamp()
        .or_else(|| event.created_at.timestamp())
        .unwrap_or(fallback_time);
    let (seller, previous_price) = (
        data.seller.parse(),
        data.previous_price_usdc
            .usdc()
            .filter(|price| *price != Usdc::ZERO),
    );
    let removed = event.kind.is(REMOVED)
        || data.listing_event_type.is(REMOVED)
        || data.listing_event_type.is("removed");
    let change = if removed {
        let reason = data
            .reason
            .text()
            .and_then(|reason| reason.to_owned().try_into().ok())
            .unwrap_or_default();
        Change::Removed(Removed {
            seller,
            reason,
            previous_price,
            is_past: false,
        })
    } else {
        let price = data.price_usdc.required_price("data.price_usdc")?;
        Change::Ask(Ask {
            seller,
            price,
            previous_price,
            ..Ask::default()
        })
    };
    let insured_usdc = data.insured_value_usdc.usdc();
    let card = Card {
        name: data.name.fact(),
        set: data.set.fact(),
        franchise: data.franchise.fact(),
        grader: data.grader.fact(),
        grade: data.grade.fact(),
        insured_usdc,
        // A null here means that GrailSwap does not know, which says nothing against a value that
        // we hold.
        checked_at: insured_usdc.and(data.insured_value_as_of.timestamp()),
        ..Card::default()
    };
    Ok(Observation {
        mint,
        source: Source::GrailSwap,
        observed_at,
        slot: 0,
        card: Some(card),
        change,
    })
}

#[cfg(test)]
mod tests {
    use market::{Address, RemovalReason};
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::{Value, json};

    use super::*;

    fn decode(kind: &str, mut data: Value) -> Result<FeedEvent, PayloadError> {
        data["mint"] = json!(Address([7; 32]));
        decode_event(
            json!({"type": kind, "data": data}).to_string().as_bytes(),
            Timestamp::UNIX_EPOCH,
        )
    }

    fn observed(kind: &str, data: Value) -> Observation {
        let FeedEvent::Market(seen) = decode(kind, data).unwrap() else {
            panic!("not a market event")
        };
        *seen
    }

    #[test]
    fn amounts_and_grades_may_be_text_or_numbers() {
        let text = observed(
            CREATED,
            json!({"price_usdc": "70.10", "insured_value_usdc": "100", "grade": "9.5"}),
        );
        let numbers = observed(
            CREATED,
            json!({"price_usdc": 70.1, "insured_value_usdc": 100, "grade": 9.5, "new": {}}),
        );
        assert_eq!(text, numbers);
        assert!(matches!(text.change, Change::Ask(ask) if ask.price.micro() == 70_100_000));
    }

    #[test]
    fn a_price_alert_is_the_event_that_it_wraps() {
        let ask = observed(
            PRICE_ALERT,
            json!({"listing_event_type": PRICE_CHANGED, "price_usdc": "5"}),
        );
        assert!(matches!(ask.change, Change::Ask(_)));
        let removal = observed(
            REMOVED,
            json!({"price_usdc": null, "previous_price_usdc": "5", "reason": "sold"}),
        );
        let expected = Removed {
            reason: RemovalReason::Sold,
            previous_price: "5".parse().ok(),
            ..Removed::default()
        };
        assert_eq!(removal.change, Change::Removed(expected));
    }

    #[test]
    fn only_the_mint_and_the_price_are_essential() {
        let bare = observed(
            CREATED,
            json!({"price_usdc": 1, "name": ["x"], "seller": 5, "insured_value_usdc": "n/a"}),
        );
        assert_eq!(bare.card, Some(Card::default()));
        for price in [json!(null), json!("0"), json!("-3"), json!("cheap")] {
            let error = decode(CREATED, json!({"price_usdc": price})).unwrap_err();
            assert!(error.to_string().contains("data.price_usdc"), "{error}");
        }
        assert_eq!(
            decode_event(br#"{"type":"gift.received","data":7}"#, Timestamp::MIN).unwrap(),
            FeedEvent::Other
        );
    }

    #[test]
    fn filters_go_out_as_numbers() {
        let filters =
            serde_json::from_str(r#"{"max_price_usdc": "99.5", "min_grade": 9, "grader": "PSA"}"#)
                .unwrap();
        let json = Selection::market(Some(&filters)).filters_json().unwrap();
        assert_eq!(
            json,
            r#"{"max_price_usdc":99.50,"grader":"PSA","min_grade":9}"#
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_event_never_gives_a_free_card(at in 0..170usize, byte: u8) {
            let data = json!({"mint": Address([7; 32]), "price_usdc": "10.50", "observed_at": "2027-01-01T00:00:00Z"});
            let mut json = json!({"type": CREATED, "data": data}).to_string().into_bytes();
            let at = at % json.len();
            json[at] = byte;
            if let Ok(FeedEvent::Market(seen)) = decode_event(&json, Timestamp::UNIX_EPOCH) {
                prop_assert!(matches!(seen.change, Change::Ask(ask) if ask.price > Usdc::ZERO));
            }
        }
    }
}
