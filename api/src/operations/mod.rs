//! The operations, by module.

pub(crate) mod agent;
pub(crate) mod market;
mod rules;
mod team;
mod trading;

use crate::Module;

const USUAL_PAGE: u32 = 25;
const LARGEST_PAGE: u32 = 200;

/// Declares an operation's input. Amounts and addresses are text in its schema.
macro_rules! input {
    ($name:ident { $($(#[$meta:meta])* $field:ident: $type:ty $(as $shown:literal)?),* $(,)? }) => {
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $name {
            $($(#[$meta])* $(#[schemars(with = $shown)])? $field: $type,)*
        }
    };
}
use input;

input!(Nothing {});

fn page_size(asked: Option<u32>) -> u32 {
    asked.unwrap_or(USUAL_PAGE).clamp(1, LARGEST_PAGE)
}

pub(crate) fn modules() -> Vec<Module> {
    vec![
        agent::module(),
        market::module(),
        rules::module(),
        team::module(),
        trading::ledger(),
        trading::proposals(),
    ]
}
