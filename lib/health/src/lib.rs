//! The health of a whole installation, whichever of its processes is asked.
//!
//! A process knows only its own sources and parts, through `telemetry`. Here it tests them, writes
//! what it finds to the store, and reads what the others wrote. What nobody has reported lately
//! counts as down, so a role that has died cannot stay green. This crate tells nobody: the API and
//! the notifier do that.
//!
//! Start with [`Installation::overview`]. [`Monitor`] runs the tests.

mod installation;
mod monitor;

pub use installation::{Installation, Overview};
pub use monitor::{Monitor, keep_reporting_sources};
