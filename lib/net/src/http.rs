//! One way to make a request: bounded in time and size, with errors that never show the URL.

use std::{error::Error, time::Duration};

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use market::{text, time};
use reqwest::{
    Client, RequestBuilder, StatusCode,
    header::{HeaderMap, RETRY_AFTER},
};
use serde::Deserialize;
use telemetry::METRICS;

use crate::{NetError, Result};

/// Room for a page of 1,000 cards, many times over.
pub const MAX_REPLY_BYTES: usize = 32 << 20;
const TIMEOUT: Duration = Duration::from_secs(20);
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(24);

pub fn client() -> Result<Client> {
    build(Client::builder())
}

/// For the sandbox: it ignores the system's proxy and needs no CA certificates.
pub fn loopback_client() -> Result<Client> {
    build(Client::builder().no_proxy().tls_certs_only([]))
}

fn build(builder: reqwest::ClientBuilder) -> Result<Client> {
    // Dependencies link two providers, and rustls panics unless one is named. Only the first call
    // has an effect.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    builder
        .user_agent(concat!("slabscout/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(5))
        .timeout(TIMEOUT)
        // A redirect would carry a key or a signed alert to a host that nobody configured.
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .map_err(|error| NetError::Setup(root_cause(&error)))
}

pub struct Reply {
    pub place: String,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// Sends a request and reads the reply, whatever its status. `place` names the other side in
/// errors.
pub async fn send(
    request: RequestBuilder,
    place: impl ToString,
    max_bytes: usize,
) -> Result<Reply> {
    let place = place.to_string();
    let mut response = match request.send().await {
        Ok(response) => response,
        Err(error) => {
            return Err(NetError::Unreachable {
                place,
                cause: root_cause(&error.without_url()),
            });
        }
    };
    let status = response.status();
    let headers = std::mem::take(response.headers_mut());
    let body = Limited::new(reqwest::Body::from(response), max_bytes);
    match body.collect().await {
        Ok(body) => Ok(Reply {
            place,
            status,
            headers,
            body: body.to_bytes(),
        }),
        Err(error) if error.is::<LengthLimitError>() => Err(NetError::Unreadable {
            place,
            cause: format!("it is larger than the limit of {max_bytes} bytes"),
        }),
        Err(error) => Err(NetError::Unreachable {
            place,
            cause: root_cause(&*error),
        }),
    }
}

/// [`send`], counted under a venue's name.
pub async fn call(
    venue: &'static str,
    request: RequestBuilder,
    place: impl ToString,
    max_bytes: usize,
) -> Result<Reply> {
    let reply = send(request, place, max_bytes).await;
    let outcome = match reply.as_ref().map(|reply| reply.status) {
        Ok(status) if status.is_success() => "ok",
        Ok(StatusCode::TOO_MANY_REQUESTS) => "throttled",
        Ok(_) => "refused",
        Err(_) => "failed",
    };
    METRICS.requests.with_label_values(&[venue, outcome]).inc();
    reply
}

/// The innermost error says what happened. The outer ones say only that a request failed.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let mut root = error;
    while let Some(source) = root.source() {
        root = source;
    }
    text::excerpt(&root.to_string(), 200)
}

/// A wait that the other side has written in seconds.
pub fn seconds(text: &str) -> Option<Duration> {
    let seconds: f64 = text.trim().parse().ok()?;
    if seconds.is_nan() || seconds < 0.0 {
        return None;
    }
    let seconds = seconds.min(LONGEST_RETRY_AFTER.as_secs_f64());
    Some(Duration::from_secs_f64(seconds))
}

/// `Retry-After`, as seconds or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?;
    if let Some(wait) = seconds(value) {
        return Some(wait);
    }
    let date = jiff::fmt::rfc2822::DateTimeParser::new()
        .parse_timestamp(value)
        .ok()?;
    Some(time::until(date).min(LONGEST_RETRY_AFTER))
}

impl Reply {
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| self.unreadable(&error))
    }

    pub fn unreadable(&self, cause: &dyn std::fmt::Display) -> NetError {
        NetError::Unreadable {
            place: self.place.clone(),
            cause: text::excerpt(&cause.to_string(), 200),
        }
    }

    /// This reply as an error. `wait` is a delay that the body asked for.
    pub fn refused(&self, code: Option<&str>, detail: &str, wait: Option<Duration>) -> NetError {
        NetError::Refused {
            place: self.place.clone(),
            status: self.status,
            code: code.map(|code| text::excerpt(code, 60)),
            detail: text::excerpt(detail, 400),
            retry_after: retry_after(&self.headers).max(wait),
        }
    }
}

/// Reads a short body in the background, so that its connection can be used again.
pub fn discard_body(response: reqwest::Response) {
    if response.content_length() != Some(0) {
        tokio::spawn(Limited::new(reqwest::Body::from(response), 64 << 10).collect());
    }
}
