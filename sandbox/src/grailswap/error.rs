//! GrailSwap's error replies.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::json;

/// A status, and GrailSwap's code for the error.
#[derive(Clone, Copy)]
pub(crate) struct ApiError(pub StatusCode, pub &'static str);

pub(crate) const INVALID_INPUT: ApiError = ApiError(StatusCode::BAD_REQUEST, "invalid_input");
pub(crate) const NOT_FOUND: ApiError = ApiError(StatusCode::NOT_FOUND, "not_found");

pub(crate) fn conflict(code: &'static str) -> ApiError {
    ApiError(StatusCode::CONFLICT, code)
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self(status, code) = self;
        let retryable = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
        let message = code.replace('_', " ");
        let body = json!({"error": {"code": code, "message": message, "retryable": retryable}});
        (status, Json(body)).into_response()
    }
}
