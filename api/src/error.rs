//! The one error envelope, for HTTP and MCP alike.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use control::{ControlError, ErrorCode};
use schemars::JsonSchema;
use serde::Serialize;

/// A message can quote its request, which can be long.
const LONGEST_MESSAGE: usize = 600;

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct ApiError {
    error: Detail,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Detail {
    code: ErrorCode,
    message: String,
    /// Whether the same request may work later.
    retryable: bool,
}

impl ApiError {
    pub fn new(code: ErrorCode, message: &str) -> Self {
        let error = Detail {
            code,
            message: market::text::excerpt(message, LONGEST_MESSAGE),
            retryable: code == ErrorCode::Unavailable,
        };
        Self { error }
    }
}

impl From<ControlError> for ApiError {
    fn from(error: ControlError) -> Self {
        Self::new(error.code, &error.message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = match self.error.code {
            ErrorCode::InvalidInput => StatusCode::BAD_REQUEST,
            ErrorCode::Unauthorized => StatusCode::UNAUTHORIZED,
            ErrorCode::Forbidden => StatusCode::FORBIDDEN,
            ErrorCode::NotFound => StatusCode::NOT_FOUND,
            ErrorCode::Refused => StatusCode::CONFLICT,
            ErrorCode::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorCode::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, Json(self)).into_response()
    }
}
