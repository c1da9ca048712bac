//! Dry runs: GrailSwap builds and simulates a trade, holds no budget, and gives no bytes.

use market::{Address, Intent};
use reqwest::Method;
use serde_json::Value;

use super::{
    GrailSwap,
    trading::{Guard, order},
};
use crate::{Result, loose::loose};

pub struct DryRun {
    /// Whether the simulation succeeded, if the reply says.
    pub would_succeed: Option<bool>,
    /// The fee's payer, and whoever else must sign.
    pub signers: Vec<Address>,
    /// The programs whose instructions GrailSwap itself does not describe.
    pub other_programs: Vec<Address>,
    pub guard: Guard,
    /// The reply's keys, with each value replaced by its type.
    pub shape: Value,
}

impl GrailSwap {
    /// It sends no idempotency key, without which nothing real is built.
    pub async fn dry_run(&self, intent: &Intent) -> Result<DryRun> {
        let (route, mut body) = order(intent);
        body["dry_run"] = true.into();
        self.writes.take(1).await?;
        let request = self.request(Method::POST, &["market", route]).json(&body);
        let reply: Value = self.send_on(request, &self.writes).await?.json()?;

        let list = |key: &str| reply[key].as_array().map_or(&[][..], Vec::as_slice);
        let address = |value: &Value| loose(value).parse::<Address>();
        let signers = [&reply["fee_payer"]]
            .into_iter()
            .chain(list("signers_required"));
        let others = list("effects")
            .iter()
            .filter(|effect| effect["type"] == "other");
        Ok(DryRun {
            would_succeed: has_succeeded(&reply["simulation"]),
            signers: signers.filter_map(address).collect(),
            other_programs: others
                .filter_map(|effect| address(&effect["program"]))
                .collect(),
            guard: Guard::of(&reply),
            shape: shape_of(&reply),
        })
    }
}

/// A sale says it in a word, and a purchase in an object.
fn has_succeeded(simulation: &Value) -> Option<bool> {
    match simulation.as_str() {
        Some(word) => Some(word == "succeeded"),
        None => simulation["success"].as_bool(),
    }
}

fn shape_of(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| (key.clone(), shape_of(value)))
            .collect(),
        Value::Array(items) => items.iter().take(3).map(shape_of).collect(),
        Value::String(_) => "text".into(),
        Value::Number(_) => "number".into(),
        Value::Bool(_) | Value::Null => value.clone(),
    }
}
