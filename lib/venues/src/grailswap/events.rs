//! The market feed's events. Polling, webhooks and backtests all read them here.

use market::{Ask, Card, Change, Observation, Removed, Source, Usdc, time::Timestamp};
use serde::Deserialize;

use super::{
    feed_event::{FeedEvent, Wire},
    wallet,
};
use crate::{PayloadError, loose::Loose};

pub(super) const CREATED: &str = "market.listing.created";
pub(super) const PRICE_CHANGED: &str = "market.listing.price_changed";
pub(super) const REMOVED: &str = "market.listing.removed";
pub(super) const PRICE_ALERT: &str = "price.alert";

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
    match serde_json::from_str::<Wire<'_, MarketData<'_>>>(json) {
        Ok(event) if is_market(&event.kind) => {
            let seen = observe(&event, fallback_time)?;
            Ok(FeedEvent::Market(Box::new(seen)))
        }
        Ok(event) => decode_other(&event.kind, json, fallback_time),
        // Other types are free to shape `data` as they like.
        Err(error) => match serde_json::from_str::<Wire<'_, Loose<'_>>>(json) {
            Ok(event) if !is_market(&event.kind) => decode_other(&event.kind, json, fallback_time),
            _ => Err(error.into()),
        },
    }
}

/// An event that is not about the market.
fn decode_other(
    kind: &Loose<'_>,
    json: &str,
    fallback_time: Timestamp,
) -> Result<FeedEvent, PayloadError> {
    match kind.text() {
        None => Err(PayloadError::Missing("type")),
        Some("ping") => Ok(FeedEvent::Ping),
        Some(kind) if wallet::TYPES.contains(&kind) => wallet::decode(json, fallback_time),
        Some(_) => Ok(FeedEvent::Other),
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
    Ok(Observation {
        mint,
        source: Source::GrailSwap,
        observed_at,
        slot: 0,
        card: Some(card(data)),
        change: change(event)?,
    })
}

fn change(event: &Wire<'_, MarketData<'_>>) -> Result<Change, PayloadError> {
    let data = &event.data;
    let seller = data.seller.parse();
    let previous_price = data
        .previous_price_usdc
        .usdc()
        .filter(|price| *price != Usdc::ZERO);
    let is_removal = event.kind.is(REMOVED)
        || data.listing_event_type.is(REMOVED)
        || data.listing_event_type.is("removed");
    if is_removal {
        let reason = data
            .reason
            .text()
            .and_then(|reason| reason.to_owned().try_into().ok())
            .unwrap_or_default();
        return Ok(Change::Removed(Removed {
            venue: market::Venue::CollectorCrypt,
            seller,
            reason,
            previous_price,
            is_past: false,
        }));
    }
    let price = data.price_usdc.required_price("data.price_usdc")?;
    Ok(Change::Ask(Ask {
        seller,
        price,
        previous_price,
        ..Ask::default()
    }))
}

fn card(data: &MarketData<'_>) -> Card {
    let insured_usdc = data.insured_value_usdc.usdc();
    Card {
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
    }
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

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_damaged_event_never_gives_a_free_card(at in 0..170usize, byte: u8) {
            let data = json!({
                "mint": Address([7; 32]),
                "price_usdc": "10.50",
                "observed_at": "2027-01-01T00:00:00Z",
            });
            let mut json = json!({"type": CREATED, "data": data}).to_string().into_bytes();
            let at = at % json.len();
            json[at] = byte;
            if let Ok(FeedEvent::Market(seen)) = decode_event(&json, Timestamp::UNIX_EPOCH) {
                prop_assert!(matches!(seen.change, Change::Ask(ask) if ask.price > Usdc::ZERO));
            }
        }
    }
}
