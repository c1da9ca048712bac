//! One request to a chat service, and what all the services' refusals have in common.

use std::time::Duration;

use market::text;
use net::{Endpoint, http};
use reqwest::RequestBuilder;
use serde_json::Value;

use super::{Fault, SendError};

const MAX_REPLY_BYTES: usize = 1 << 20;
/// For a 429 that does not say how long to wait.
const USUAL_PAUSE: Duration = Duration::from_secs(5);

/// A reply that is no success. It may come from a proxy in front of the service.
pub(super) struct Refusal {
    pub status: u16,
    /// A string, if it is not JSON.
    pub body: Value,
}

impl Refusal {
    /// The reason, wherever in the body the service puts it.
    pub fn reason(&self) -> &str {
        let body = &self.body;
        let places = [&body["message"], &body["description"], &body["error"], body];
        places
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or_default()
    }

    /// Going by the status alone. That never proves a destination gone, since a proxy or a firewall
    /// answers 403 and 404 too.
    fn usual_fault(&self) -> Fault {
        let is_from_proxy = self
            .body
            .as_str()
            .is_some_and(|text| is_web_page(text.as_bytes()));
        match self.status {
            400 if !is_from_proxy => Fault::Rejected,
            413 => Fault::Rejected,
            _ => Fault::Passing,
        }
    }
}

/// Whether a body is HTML, as a proxy's error page is.
pub(super) fn is_web_page(body: &[u8]) -> bool {
    body.trim_ascii_start().starts_with(b"<")
}

pub(super) struct Service {
    pub name: &'static str,
    /// Corrects the error for a refusal that is in the service's own words.
    pub interpret: fn(&Refusal, &mut SendError),
}

impl Service {
    /// Returns the reply's body. No error quotes `url`.
    pub async fn exchange(
        &self,
        url: &Endpoint,
        request: RequestBuilder,
    ) -> Result<Value, SendError> {
        let reply = http::send(request, self.name, MAX_REPLY_BYTES).await;
        let reply = reply.map_err(SendError::passing)?;
        let body = match reply.json::<Value>() {
            Ok(json) => json,
            Err(_) => String::from_utf8_lossy(&reply.body).into(),
        };
        if reply.status.is_success() {
            return Ok(body);
        }

        let refusal = Refusal {
            status: reply.status.as_u16(),
            body,
        };
        let reason = text::excerpt(&url.redact(refusal.reason()), 200);
        let mut error = SendError {
            cause: format!("{} answered {}: {reason}", self.name, reply.status),
            fault: refusal.usual_fault(),
            retry_after: http::retry_after(&reply.headers),
        };
        (self.interpret)(&refusal, &mut error);
        if refusal.status == 429 && error.retry_after.is_none() {
            error.retry_after = Some(USUAL_PAUSE);
        }
        Err(error)
    }
}

/// A wait that a body gives as a number of seconds.
pub(super) fn seconds(value: &Value) -> Option<Duration> {
    http::seconds(&value.as_f64()?.to_string())
}
