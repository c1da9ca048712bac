//! The routes of the board, the API and `/mcp`.

use axum::{
    Extension, Json, Router,
    extract::{DefaultBodyLimit, RawQuery, Request, State, rejection::JsonRejection},
    http::{HeaderValue, StatusCode, header},
    middleware::{self, Next},
    response::Response,
    routing::{MethodRouter, get, post},
};
use control::{Control, ErrorCode};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{
    access::{Level, Settings},
    alert_stream, board,
    error::ApiError,
    mcp, openapi,
    operation::{Input, Operation, Route},
    registry,
};

const MAX_BODY_BYTES: usize = 256 << 10;
const POLICY: &str = "default-src 'self'; img-src https: data: 'self'; frame-ancestors 'none'; \
                      base-uri 'none'; form-action 'self'";

pub fn router(control: Control, settings: Settings, stopping: CancellationToken) -> Router {
    let mut guarded = Router::new()
        .route("/api/openapi.json", get(async || Json(openapi::document())))
        .route(
            "/api/alerts/stream",
            get(alert_stream::serve).layer(Extension(stopping)),
        )
        .route_service("/mcp", mcp::over_http(control.clone(), MAX_BODY_BYTES));
    for (_, operation) in registry::operations() {
        guarded = match operation.route {
            Route::Get(path) => guarded.route(&format!("/api{path}"), serve_get(operation)),
            Route::Post(path) => guarded.route(&format!("/api{path}"), serve_post(operation)),
        };
    }
    let guarded: Router = guarded
        .route_layer(middleware::from_fn_with_state(settings, admit))
        .with_state(control);
    guarded
        .merge(board::router())
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::map_response(harden))
}

fn serve_get(operation: &'static Operation) -> MethodRouter<Control> {
    get(
        async move |State(control), Extension(level), RawQuery(query)| {
            let input = Input::Query(query.unwrap_or_default());
            operation.call(control, level, input).await.map(Json)
        },
    )
}

fn serve_post(operation: &'static Operation) -> MethodRouter<Control> {
    post(
        async move |State(control), Extension(level), body: Result<Json<Value>, JsonRejection>| {
            let Json(body) = body.map_err(unreadable_body)?;
            operation
                .call(control, level, Input::Json(body))
                .await
                .map(Json)
        },
    )
}

fn unreadable_body(rejection: JsonRejection) -> ApiError {
    if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE {
        ApiError::new(
            ErrorCode::TooLarge,
            "the body is larger than the limit of 256 KiB",
        )
    } else {
        ApiError::new(ErrorCode::InvalidInput, &rejection.body_text())
    }
}

async fn admit(
    State(settings): State<Settings>,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let level: Level = settings.admit(request.headers())?;
    request.extensions_mut().insert(level);
    Ok(next.run(request).await)
}

async fn harden(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in headers {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}
