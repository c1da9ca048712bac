//! The people of a chat, and the ids by which its service knows them.

use std::collections::BTreeMap;

use net::Secret;
use serde::Deserialize;
use serde_json::Value;

const LONGEST_ID: usize = 40;

/// A service's id for a chat or a user, written as a number or as text.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct ServiceId(String);

impl ServiceId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<Value> for ServiceId {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let written = match value {
            Value::String(text) => text,
            other => other.to_string(),
        };
        // As a secret, so that it may name an environment variable.
        let id = Secret::try_from(written)?.expose().to_owned();
        let is_plain = id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_@".contains(c));
        if id.len() > LONGEST_ID || !is_plain {
            return Err("write the id that the service gives, such as 123456789".into());
        }
        Ok(Self(id))
    }
}

/// Teammates by name, each with their id in the channel's service.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct People(BTreeMap<String, ServiceId>);

pub(crate) struct Person<'a> {
    pub name: &'a str,
    pub id: &'a str,
}

impl People {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those who go by one of `names`, in any letter case.
    pub fn named(&self, names: &[String]) -> Vec<Person<'_>> {
        let mut found: Vec<Person> = Vec::new();
        for (name, ServiceId(id)) in &self.0 {
            let is_wanted = names.iter().any(|wanted| wanted.eq_ignore_ascii_case(name));
            // One person may have two names, and Discord refuses a repeated id.
            let is_new = found.iter().all(|person| person.id != id.as_str());
            if is_wanted && is_new {
                found.push(Person { name, id });
            }
        }
        found
    }

    pub fn name_of(&self, id: &str) -> Option<&str> {
        let (name, _) = self.0.iter().find(|(_, known)| known.as_str() == id)?;
        Some(name)
    }
}
