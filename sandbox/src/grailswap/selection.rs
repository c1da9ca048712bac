//! Which events a poll or a webhook receives.

use serde_json::Value;

use super::{ApiError, INVALID_INPUT};

const MARKET_TYPES: [&str; 4] = [
    "market.listing.created",
    "market.listing.price_changed",
    REMOVED,
    "price.alert",
];
const REMOVED: &str = "market.listing.removed";

/// The types and filters of a poll or a webhook.
#[derive(Clone)]
pub(crate) struct Selection {
    pub types: Vec<String>,
    pub filters: Option<Value>,
}

impl Selection {
    pub fn new(types: Vec<String>, filters: Option<Value>) -> Result<Self, ApiError> {
        let market_only = types
            .iter()
            .all(|kind| MARKET_TYPES.contains(&kind.as_str()));
        let lacks_filters = filters.is_none() && types.iter().any(|kind| kind == "price.alert");
        if lacks_filters || (filters.is_some() && !market_only) {
            Err(INVALID_INPUT)
        } else {
            Ok(Self { types, filters })
        }
    }

    pub fn includes_market(&self) -> bool {
        self.types
            .iter()
            .any(|kind| MARKET_TYPES.contains(&kind.as_str()))
    }

    /// The event as this selection receives it, if it does.
    pub fn view(&self, event: &Value) -> Option<Value> {
        let kind = event["type"].as_str().unwrap_or_default();
        let selected = self.types.iter().any(|wanted| wanted == kind);
        let Some(filters) = &self.filters else {
            return selected.then(|| event.clone());
        };
        if !passes(filters, &event["data"]) {
            return None;
        }
        if kind == REMOVED {
            return selected.then(|| event.clone());
        }
        let mut alert = event.clone();
        alert["data"]["listing_event_type"] = kind.into();
        alert["type"] = "price.alert".into();
        Some(alert)
    }
}

fn passes(filters: &Value, data: &Value) -> bool {
    let Some(filters) = filters.as_object() else {
        return true;
    };
    filters
        .iter()
        .all(|(key, wanted)| holds(key, wanted, data).unwrap_or(false))
}

/// `None` if the event lacks what the filter looks at.
fn holds(key: &str, wanted: &Value, data: &Value) -> Option<bool> {
    let price =
        first_number(&data["price_usdc"]).or_else(|| first_number(&data["previous_price_usdc"]));
    Some(match key {
        "max_price_usdc" => price? <= wanted.as_f64()?,
        "max_price_to_insured_pct" => {
            price? * 100.0 <= wanted.as_f64()? * first_number(&data["insured_value_usdc"])?
        }
        "min_grade" => first_number(&data["grade"])? >= wanted.as_f64()?,
        "name_contains" => lowercase(&data["name"])?.contains(&lowercase(wanted)?),
        _ => lowercase(&data[key])? == lowercase(wanted)?,
    })
}

fn first_number(text: &Value) -> Option<f64> {
    text.as_str()?
        .split([' ', '-'])
        .find_map(|word| word.parse().ok())
}

fn lowercase(text: &Value) -> Option<String> {
    text.as_str().map(str::to_lowercase)
}
