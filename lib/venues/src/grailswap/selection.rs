//! Which events we ask GrailSwap for.

use market::{Grade, Percent, Usdc};
use serde::{Deserialize, Serialize, Serializer, ser::Error};
use serde_json::value::RawValue;

use super::{
    events::{CREATED, PRICE_ALERT, PRICE_CHANGED, REMOVED},
    wallet,
};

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
    let Some(value) = value else {
        return serializer.serialize_none();
    };
    let number = RawValue::from_string(value.to_string()).map_err(S::Error::custom)?;
    number.serialize(serializer)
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

#[cfg(test)]
mod tests {
    use super::*;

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
}
