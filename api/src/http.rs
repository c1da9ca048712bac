//! The routes of the board, the API and `/mcp`.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use axum::{
    Extension, Json, Router,
    extract::{DefaultBodyLimit, RawQuery, Request, State, rejection::JsonRejection},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::{self, Next},
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
    routing::{get, post},
};
use futures::{StreamExt, stream};
use market::time::Timestamp;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{
    Level, Service, Settings, mcp,
    registry::{self, Input, MODULES},
    service::Failure,
};

pub(crate) const MAX_BODY_BYTES: usize = 256 << 10;
/// Replicas commit out of step, so the stream looks back this many microseconds for what it has not
/// sent.
const OVERLAP: i64 = 2_000_000;
const STREAM_PAGE: u32 = 500;
const POLICY: &str = "default-src 'self'; img-src https: data: 'self'; frame-ancestors 'none'; \
                      base-uri 'none'; form-action 'self'";

/// The path and the source of each named module of the board.
macro_rules! scripts {
    ($($name:literal),* $(,)?) => {
        &[$((concat!("/", $name, ".js"), include_str!(concat!("../board/", $name, ".js")))),*]
    };
}

const SCRIPTS: &[(&str, &str)] = scripts![
    "board", "book", "card", "chart", "client", "controls", "deals", "dom", "draft", "format",
    "frame", "listing", "parts", "prompts", "rules", "state", "stream", "trades",
];

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.code {
            "invalid_input" => StatusCode::BAD_REQUEST,
            "unauthorized" => StatusCode::UNAUTHORIZED,
            "forbidden" => StatusCode::FORBIDDEN,
            "not_found" => StatusCode::NOT_FOUND,
            "refused" => StatusCode::CONFLICT,
            "too_large" => StatusCode::PAYLOAD_TOO_LARGE,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, Json(self.body())).into_response()
    }
}

pub fn router(service: Service, settings: Settings, stopping: CancellationToken) -> Router {
    let mut guarded = Router::new()
        .route("/api/openapi.json", get(async || Json(registry::openapi())))
        .route(
            "/api/alerts/stream",
            get(stream_alerts).layer(Extension(stopping)),
        )
        .route_service("/mcp", mcp::over_http(service.clone()));
    for operation in MODULES.iter().flat_map(|module| &module.operations) {
        let route = match operation.route.0 {
            "GET" => get(
                async move |State(service), Extension(level), RawQuery(query)| {
                    operation
                        .call(service, level, Input::Query(query.unwrap_or_default()))
                        .await
                        .map(Json)
                },
            ),
            _ => post(
                async move |State(service),
                            Extension(level),
                            body: Result<Json<Value>, JsonRejection>| {
                    operation
                        .call(service, level, Input::Json(body.map_err(unreadable)?.0))
                        .await
                        .map(Json)
                },
            ),
        };
        guarded = guarded.route(&format!("/api{}", operation.route.1), route);
    }
    let asset = |kind: &'static str, body: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, kind)], body))
    };
    let mut routes = guarded
        .route_layer(middleware::from_fn_with_state(settings, admit))
        .route(
            "/",
            asset(
                "text/html; charset=utf-8",
                include_str!("../board/index.html"),
            ),
        )
        .route(
            "/board.css",
            asset(
                "text/css; charset=utf-8",
                include_str!("../board/board.css"),
            ),
        );
    for &(path, source) in SCRIPTS {
        routes = routes.route(path, asset("text/javascript; charset=utf-8", source));
    }
    routes
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::map_response(harden))
        .with_state(service)
}

fn unreadable(rejection: JsonRejection) -> Failure {
    match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => {
            Failure::new("too_large", "the body is larger than the limit of 256 KiB")
        }
        _ => Failure::invalid(rejection.body_text()),
    }
}

async fn admit(
    State(settings): State<Settings>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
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
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

async fn stream_alerts(
    State(service): State<Service>,
    Extension(stopping): Extension<CancellationToken>,
    headers: HeaderMap,
) -> impl IntoResponse {
    let resumed = headers
        .get("last-event-id")
        .and_then(|id| id.to_str().ok()?.parse::<i64>().ok());
    let newest = resumed.unwrap_or_else(|| Timestamp::now().as_microsecond());
    let start = (
        service.store.watch_outbox(),
        HashMap::<String, i64>::new(),
        newest.saturating_sub(OVERLAP),
        false,
        service,
    );
    let pages = stream::unfold(
        start,
        async |(mut changes, mut sent, mut cursor, should_wait, service)| {
            if should_wait {
                changes.changed().await.ok()?;
                // A burst of commits becomes one read.
                tokio::time::sleep(Duration::from_millis(20)).await;
                // The clock may have been set back.
                cursor = cursor
                    .min(Timestamp::now().as_microsecond())
                    .saturating_sub(OVERLAP);
                sent.retain(|_, at| *at >= cursor);
            }
            let page = service.store.alerts_after(cursor, STREAM_PAGE).await.ok()?;
            let is_last = page.len() < STREAM_PAGE as usize;
            cursor = page.last().map_or(
                cursor.saturating_add(OVERLAP * i64::from(should_wait)),
                |(at, _)| *at,
            );
            let unsent = page
                .into_iter()
                .filter(|(at, alert)| sent.insert(alert.id.clone(), *at).is_none());
            let events: Vec<_> = unsent
                .filter_map(|(at, alert)| Event::default().id(at.to_string()).json_data(alert).ok())
                .collect();
            Some((
                stream::iter(events),
                (changes, sent, cursor, is_last, service),
            ))
        },
    );
    Sse::new(
        pages
            .flatten()
            .map(Ok::<_, Infallible>)
            .take_until(stopping.cancelled_owned()),
    )
    .keep_alive(KeepAlive::default())
}
