//! The board's files, which are built into the program and need no token.

use axum::{Router, http::header::CONTENT_TYPE, routing::get};

/// Each file's path and contents.
const FILES: &[(&str, &str)] = &[
    ("/", include_str!("../board/index.html")),
    ("/board.css", include_str!("../board/board.css")),
    ("/board.js", include_str!("../board/board.js")),
    ("/book.js", include_str!("../board/book.js")),
    ("/card.js", include_str!("../board/card.js")),
    ("/chart.js", include_str!("../board/chart.js")),
    ("/client.js", include_str!("../board/client.js")),
    ("/controls.js", include_str!("../board/controls.js")),
    ("/deals.js", include_str!("../board/deals.js")),
    ("/dom.js", include_str!("../board/dom.js")),
    ("/draft.js", include_str!("../board/draft.js")),
    ("/format.js", include_str!("../board/format.js")),
    ("/frame.js", include_str!("../board/frame.js")),
    ("/listing.js", include_str!("../board/listing.js")),
    ("/parts.js", include_str!("../board/parts.js")),
    ("/prompts.js", include_str!("../board/prompts.js")),
    ("/rules.js", include_str!("../board/rules.js")),
    ("/state.js", include_str!("../board/state.js")),
    ("/stream.js", include_str!("../board/stream.js")),
    ("/trades.js", include_str!("../board/trades.js")),
];

pub(crate) fn router() -> Router {
    let mut routes = Router::new();
    for &(path, contents) in FILES {
        let serve = move || async move { ([(CONTENT_TYPE, content_type(path))], contents) };
        routes = routes.route(path, get(serve));
    }
    routes
}

fn content_type(path: &str) -> &'static str {
    match path.rsplit_once('.') {
        Some((_, "js")) => "text/javascript; charset=utf-8",
        Some((_, "css")) => "text/css; charset=utf-8",
        _ => "text/html; charset=utf-8",
    }
}
