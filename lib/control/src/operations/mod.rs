//! The methods of [`Control`](crate::Control), by subject.
//!
//! The API's schemas derive from the input and reply structs here, so their field names are public
//! keys, and their doc comments are what an agent reads.

pub mod advice;
pub mod alerts;
pub mod cards;
pub mod channels;
pub mod drafts;
mod parked;
pub mod status;
pub mod storage;
pub mod swaps;
pub mod team;
pub mod trading;

use schemars::JsonSchema;
use serde::Serialize;

const USUAL_PAGE: u32 = 25;
const LARGEST_PAGE: u32 = 200;

/// It worked, and there is nothing more to say.
#[derive(Serialize, JsonSchema)]
pub struct Done {}

fn page_size(asked: Option<u32>) -> u32 {
    asked.unwrap_or(USUAL_PAGE).clamp(1, LARGEST_PAGE)
}
