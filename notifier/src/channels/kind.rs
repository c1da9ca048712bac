//! What the settings need to know about a kind of channel.

use std::num::NonZeroU32;

use net::{Endpoint, Secret, SigningSecret};

use super::Destination;
use crate::people::People;

/// A key that is wrong, and why.
pub(crate) type BadKey = (&'static str, &'static str);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Kind {
    /// As `kind` is written.
    pub name: &'static str,
    /// Which of the [`KindKeys`] it takes.
    pub takes: &'static [&'static str],
    /// Finds a key that it lacks, or cannot use as it is.
    pub validate: fn(KindKeys) -> Option<BadKey>,
    /// Gives nothing if the keys name no destination.
    pub connect: fn(KindKeys, &reqwest::Client) -> Option<Destination>,
}

/// The keys of a `[[channel]]` table that only some kinds take.
#[derive(Clone, Copy)]
pub(crate) struct KindKeys<'a> {
    pub url: Option<&'a Endpoint>,
    pub secret: Option<&'a SigningSecret>,
    pub token: Option<&'a Secret>,
    pub chat_id: Option<&'a str>,
    pub message_thread_id: Option<NonZeroU32>,
    pub people: &'a People,
}

impl Kind {
    pub fn validate_keys(&self, keys: KindKeys) -> Option<BadKey> {
        if let Some(bad_key) = (self.validate)(keys) {
            return Some(bad_key);
        }
        let all = [
            ("url", keys.url.is_some()),
            ("secret", keys.secret.is_some()),
            ("token", keys.token.is_some()),
            ("chat_id", keys.chat_id.is_some()),
            ("message_thread_id", keys.message_thread_id.is_some()),
            ("people", !keys.people.is_empty()),
        ];
        for (key, is_set) in all {
            if is_set && !self.takes.contains(&key) {
                return Some((
                    key,
                    "this kind of channel does not take it: remove it, or check `kind`",
                ));
            }
        }
        None
    }
}

pub(super) fn needs_url(keys: KindKeys) -> Option<BadKey> {
    match keys.url {
        Some(_) => None,
        None => Some(("url", "this kind of channel needs one")),
    }
}
