//! Serves HTTP within limits, so that idle or slow callers can neither use up the process's file
//! handles nor keep other callers out.

use std::{pin::pin, sync::Arc, time::Duration};

use axum::{Router, serve::Listener};
use hyper::{
    Request,
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    task::{AbortHandle, JoinSet},
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

/// A further caller takes the place of one of these. Two listeners stay well inside the usual 1,024
/// handles.
const MOST_CONNECTIONS: usize = 256;
/// A connection is not closed for another this soon after it was accepted or answered. Otherwise a
/// burst of good callers would close each other.
const GRACE: Duration = Duration::from_millis(250);
/// How often to look again while every connection is within its grace.
const RECHECK_EVERY: Duration = Duration::from_millis(25);
/// For a request's headers, and so also for a connection that sits idle.
const HEADER_LIMIT: Duration = Duration::from_secs(30);
const MAX_HEADER_BYTES: usize = 64 << 10;
/// How long an open connection may hold up the stages behind it.
const DRAIN_LIMIT: Duration = Duration::from_secs(2);

/// Serves `routes` until `stop`, and then gives open requests a moment to finish.
pub async fn serve(listener: TcpListener, routes: Router, stop: CancellationToken) {
    serve_up_to(MOST_CONNECTIONS, listener, routes, stop).await;
}

async fn serve_up_to(
    limit: usize,
    mut listener: TcpListener,
    routes: Router,
    stop: CancellationToken,
) {
    // Builds the routes once, and not for each request.
    let routes: Router = routes.with_state(());
    let mut connections = Connections::default();
    let accept_all = async {
        loop {
            // Accepting comes first, so that nobody is closed unless a caller is waiting.
            let (stream, _) = Listener::accept(&mut listener).await;
            connections.make_room(limit).await;
            connections.start(stream, routes.clone(), stop.child_token());
        }
    };
    tokio::select! {
        () = accept_all => {}
        () = stop.cancelled() => {}
    }
    drop(listener);
    let _ = timeout(DRAIN_LIMIT, connections.all_ended()).await;
}

/// The latest thing that we did for a connection. The least is closed first: those that were never
/// answered, and within each kind the oldest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Activity {
    Accepted(Instant),
    Answered(Instant),
}

impl Activity {
    fn is_within_grace(self) -> bool {
        let (Self::Accepted(at) | Self::Answered(at)) = self;
        at.elapsed() < GRACE
    }
}

struct Connection {
    task: AbortHandle,
    activity: Arc<Mutex<Activity>>,
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    open: Vec<Connection>,
}

impl Connections {
    fn start(&mut self, stream: TcpStream, routes: Router, stop: CancellationToken) {
        let activity = Arc::new(Mutex::new(Activity::Accepted(Instant::now())));
        let serving = serve_connection(stream, routes, Arc::clone(&activity), stop);
        let task = self.tasks.spawn(serving);
        self.open.push(Connection { task, activity });
    }

    /// Returns once fewer than `limit` are open, and closes one if it must.
    async fn make_room(&mut self, limit: usize) {
        self.forget_ended();
        while self.tasks.len() >= limit {
            if let Some(connection) = self.first_to_close() {
                connection.task.abort();
            }
            let _ = timeout(RECHECK_EVERY, self.tasks.join_next()).await;
        }
    }

    fn forget_ended(&mut self) {
        while self.tasks.try_join_next().is_some() {}
        self.open
            .retain(|connection| !connection.task.is_finished());
    }

    fn first_to_close(&self) -> Option<&Connection> {
        self.open
            .iter()
            .map(|connection| (*connection.activity.lock(), connection))
            .filter(|(activity, _)| !activity.is_within_grace())
            .min_by_key(|(activity, _)| *activity)
            .map(|(_, connection)| connection)
    }

    async fn all_ended(&mut self) {
        while self.tasks.join_next().await.is_some() {}
    }
}

async fn serve_connection(
    stream: TcpStream,
    routes: Router,
    activity: Arc<Mutex<Activity>>,
    stop: CancellationToken,
) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |request: Request<Incoming>| {
        let answering = routes.call(request);
        let activity = Arc::clone(&activity);
        async move {
            let response = answering.await;
            *activity.lock() = Activity::Answered(Instant::now());
            response
        }
    });

    let _ = stream.set_nodelay(true);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADER_LIMIT)
        .max_buf_size(MAX_HEADER_BYTES);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));

    let ended = stop.run_until_cancelled(connection.as_mut()).await;
    if ended.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use axum::routing::post;
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        time::sleep,
    };

    use super::*;

    const REQUEST: &str = "POST / HTTP/1.1\r\nHost: scout\r\nContent-Length: 4\r\n\r\nping";
    const PATIENCE: Duration = Duration::from_secs(5);

    /// Starts a server that sends each request's body back.
    async fn start(limit: usize, stop: &CancellationToken) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let routes = Router::new().route("/", post(|body: String| async move { body }));
        tokio::spawn(serve_up_to(limit, listener, routes, stop.clone()));
        address
    }

    async fn connect(address: SocketAddr) -> TcpStream {
        TcpStream::connect(address).await.unwrap()
    }

    async fn expect_answer(caller: &mut TcpStream) {
        caller.write_all(REQUEST.as_bytes()).await.unwrap();
        let mut reply = Vec::new();
        while !reply.ends_with(b"ping") {
            let read = timeout(PATIENCE, caller.read_buf(&mut reply)).await;
            assert_ne!(read.expect("no answer").unwrap(), 0, "it was closed");
        }
    }

    async fn expect_closed(caller: &mut TcpStream) {
        let read = timeout(PATIENCE, caller.read_u8()).await;
        assert!(read.expect("it is still open").is_err());
    }

    #[tokio::test]
    async fn stalled_callers_do_not_keep_a_good_one_out() {
        let nothing = "";
        let half_the_headers = "POST / HTTP/1.1\r\nHost: scout\r\n";
        let half_the_body = REQUEST.strip_suffix("ng").unwrap();
        for opening in [nothing, half_the_headers, half_the_body, REQUEST] {
            let stop = CancellationToken::new();
            let address = start(MOST_CONNECTIONS, &stop).await;
            let mut stalled = Vec::new();
            for _ in 0..MOST_CONNECTIONS + 50 {
                let mut caller = connect(address).await;
                caller.write_all(opening.as_bytes()).await.unwrap();
                stalled.push(caller);
            }
            expect_answer(&mut connect(address).await).await;
            stop.cancel();
        }
    }

    #[tokio::test]
    async fn the_unanswered_are_closed_first_and_then_the_longest_idle() {
        let address = start(3, &CancellationToken::new()).await;
        let mut busy = connect(address).await;
        let mut idle = connect(address).await;
        expect_answer(&mut idle).await;
        expect_answer(&mut busy).await;
        let mut silent = connect(address).await;
        sleep(GRACE * 3).await;

        let mut fourth = connect(address).await;
        expect_answer(&mut fourth).await;
        expect_closed(&mut silent).await;

        let mut fifth = connect(address).await;
        expect_answer(&mut fifth).await;
        expect_closed(&mut idle).await;
        expect_answer(&mut busy).await;
    }

    #[tokio::test]
    async fn a_new_connection_keeps_its_place_for_a_moment() {
        let address = start(1, &CancellationToken::new()).await;
        let started = Instant::now();
        let mut first = connect(address).await;
        let mut second = connect(address).await;
        expect_answer(&mut second).await;
        assert!(started.elapsed() >= GRACE);
        expect_closed(&mut first).await;
    }
}
