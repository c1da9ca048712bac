//! Configuration values that must never be shown. Each may be written as `${VAR}`.

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, de};
use sha2::{Digest, Sha256};

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Secret(SecretString);

impl TryFrom<String> for Secret {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // A bare `$` is common in passwords, so only braces ask for a variable.
        if !text.contains("${") {
            return Self::literal(&text);
        }
        match subst::substitute(&text, &subst::Env) {
            Ok(expanded) => Self::literal(&expanded),
            Err(subst::Error::NoSuchVariable(missing)) => Err(format!(
                "the environment variable {} is not set",
                missing.name
            )),
            Err(_) => Err("write a variable as ${NAME}".into()),
        }
    }
}

impl Secret {
    /// For a field of a reply, where `${VAR}` must stay text: it could otherwise read our
    /// environment.
    pub fn from_reply<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::literal(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }

    /// For text that is not the configuration's, and so names no variable.
    pub fn literal(text: &str) -> Result<Self, String> {
        match text.trim() {
            "" => Err("it is empty: give it a value or remove the key".into()),
            value if value.contains(char::is_control) => {
                Err("it holds a line break or a control character".into())
            }
            value => Ok(Self(value.into())),
        }
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// Tells secrets apart in the store without revealing them.
    pub fn fingerprint(&self) -> String {
        hex::encode(&Sha256::digest(self.expose())[..8])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_configuration_can_name_a_variable() {
        let written = serde_json::json!("${PATH}");
        assert_eq!(
            Secret::deserialize(&written).unwrap().expose(),
            std::env::var("PATH").unwrap()
        );
        assert_eq!(Secret::from_reply(&written).unwrap().expose(), "${PATH}");
    }
}
