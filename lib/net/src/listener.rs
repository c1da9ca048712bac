//! Serves HTTP within limits, so that idle or slow callers cannot use up the process's file
//! handles.

use std::time::Duration;

use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;

/// Further callers wait their turn. Two listeners stay well inside the usual 1,024 handles.
const MOST_CONNECTIONS: usize = 256;
/// For a request's headers, and so also for a connection that sits idle.
const HEADER_LIMIT: Duration = Duration::from_secs(30);
const MAX_HEADER_BYTES: usize = 64 << 10;
/// How long an open connection may hold up the stages behind it.
const DRAIN_LIMIT: Duration = Duration::from_secs(2);

pub async fn serve(mut listener: TcpListener, routes: Router, stop: CancellationToken) {
    let (mut connections, mut http) = (JoinSet::new(), http1::Builder::new());
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADER_LIMIT)
        .max_buf_size(MAX_HEADER_BYTES);
    let service = TowerToHyperService::new(routes.with_state(()));
    loop {
        let (stream, _) = tokio::select! {
            accepted = Listener::accept(&mut listener), if connections.len() < MOST_CONNECTIONS => accepted,
            Some(_) = connections.join_next() => continue,
            () = stop.cancelled() => break,
        };
        let _ = stream.set_nodelay(true);
        let (connection, stop) = (
            http.serve_connection(TokioIo::new(stream), service.clone()),
            stop.child_token(),
        );
        connections.spawn(async move {
            let mut connection = std::pin::pin!(connection);
            if stop
                .run_until_cancelled(connection.as_mut())
                .await
                .is_none()
            {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        });
    }
    drop(listener);
    let _ = timeout(DRAIN_LIMIT, async {
        while connections.join_next().await.is_some() {}
    })
    .await;
}
