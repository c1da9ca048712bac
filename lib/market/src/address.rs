//! Solana addresses: mints, wallets and accounts.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, schemars::JsonSchema)]
#[schemars(with = "String")]
pub struct Address(pub [u8; 32]);

/// Anything longer may be a secret key that was pasted in place of its address.
const LONGEST_QUOTED: usize = 48;

#[derive(Debug, thiserror::Error)]
#[error("{0} is not a Solana address: expected 32 to 44 base58 characters")]
pub struct AddressError(String);

impl Address {
    /// Built here, so that no payload can choose where a reader is sent to pay.
    pub fn card_page(self) -> String {
        format!("https://collectorcrypt.com/assets/solana/{self}")
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let mut bytes = [0; 32];
        five8::decode_32(text.trim(), &mut bytes).map_err(|_| {
            let is_mistyped =
                text.len() <= LONGEST_QUOTED && text.chars().all(|c| c.is_ascii_alphanumeric());
            AddressError(if is_mistyped {
                format!("{text:?}")
            } else {
                crate::text::quote_unless_secret(text)
            })
        })?;
        Ok(Self(bytes))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut buffer = [0; five8::BASE58_ENCODED_32_MAX_LEN];
        let length = usize::from(five8::encode_32(&self.0, &mut buffer));
        f.pad(str::from_utf8(&buffer[..length]).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Base58;
        impl de::Visitor<'_> for Base58 {
            type Value = Address;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a Solana address")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Address, E> {
                text.parse().map_err(E::custom)
            }
        }
        deserializer.deserialize_str(Base58)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn text_round_trips(bytes: [u8; 32]) {
            prop_assert_eq!(Address(bytes).to_string().parse::<Address>().unwrap(), Address(bytes));
        }

        #[test]
        fn only_the_canonical_spelling_parses(text in "[1-9A-Za-z0é]{0,50}") {
            if let Ok(address) = text.parse::<Address>() {
                prop_assert_eq!(address.to_string(), text);
            }
        }
    }
}
