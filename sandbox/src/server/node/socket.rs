//! The node's subscriptions.

use std::{collections::VecDeque, time::Duration};

use axum::{
    extract::{
        State, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    http::{HeaderMap, StatusCode, header::AUTHORIZATION},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use crate::{chain::Happening, world::Shared};

/// How late a subscriber hears who did not ask for `confirmed`.
const FINALITY: Duration = Duration::from_secs(13);

pub(super) async fn accept(
    State(world): State<Shared>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    let login = world.lock().faults.node_login;
    if let Some(login) = login {
        let expected = format!("Basic {}", BASE64_STANDARD.encode(login));
        if headers
            .get(AUTHORIZATION)
            .is_none_or(|given| *given != *expected)
        {
            return StatusCode::UNAUTHORIZED.into_response();
        }
    }
    upgrade.on_upgrade(async move |socket| serve(world, socket).await.unwrap_or_default())
}

/// Ends with `None` when the client leaves, talks nonsense or falls too far behind.
async fn serve(world: Shared, mut socket: WebSocket) -> Option<()> {
    let mut happenings = world.lock().ledger.happenings.subscribe();
    let number = count_socket(&world);
    let mut connection = Connection::default();
    loop {
        let next_due = connection.awaiting_finality.front().map(|(due, _)| *due);
        tokio::select! {
            message = socket.recv() => {
                if let Message::Text(text) = message?.ok()? {
                    let call: Value = text.parse().ok()?;
                    connection.subscribe(&call)?;
                }
            }
            happening = happenings.recv() => {
                let muted = world.lock().faults.node_mutes;
                connection.notify(&happening.ok()?, muted);
            }
            () = sleep_until(next_due.unwrap_or_else(Instant::now)), if next_due.is_some() => {
                connection.release_oldest();
            }
        }
        let outgoing = std::mem::take(&mut connection.outgoing);
        // The connection stays open, and nothing more comes over it.
        if number <= world.lock().faults.silent_sockets {
            continue;
        }
        for message in outgoing {
            socket.send(message.to_string().into()).await.ok()?;
        }
    }
}

/// Returns the new socket's number, counted from 1.
fn count_socket(world: &Shared) -> usize {
    let mut world = world.lock();
    world.sockets_opened += 1;
    world.sockets_opened
}

struct Subscription {
    topic: String,
    waits_for_finality: bool,
}

#[derive(Default)]
struct Connection {
    /// A subscription's id is its place here.
    subscriptions: Vec<Subscription>,
    /// Each notice with the time at which it is due.
    awaiting_finality: VecDeque<(Instant, Value)>,
    outgoing: Vec<Value>,
}

impl Connection {
    fn subscribe(&mut self, call: &Value) -> Option<()> {
        let topic = call["method"].as_str()?.strip_suffix("Subscribe")?;
        let waits_for_finality = topic != "slot" && call["params"][1]["commitment"] != "confirmed";
        let reply = json!({"jsonrpc": "2.0", "id": call["id"], "result": self.subscriptions.len()});
        self.outgoing.push(reply);
        self.subscriptions.push(Subscription {
            topic: topic.to_owned(),
            waits_for_finality,
        });
        Some(())
    }

    fn notify(&mut self, happening: &Happening, muted: Option<&str>) {
        for (id, subscription) in self.subscriptions.iter().enumerate() {
            let topic = subscription.topic.as_str();
            if muted == Some(topic) {
                continue;
            }
            for result in results(topic, happening) {
                let notice = json!({
                    "jsonrpc": "2.0",
                    "method": format!("{topic}Notification"),
                    "params": {"subscription": id, "result": result},
                });
                if subscription.waits_for_finality {
                    self.awaiting_finality
                        .push_back((Instant::now() + FINALITY, notice));
                } else {
                    self.outgoing.push(notice);
                }
            }
        }
    }

    fn release_oldest(&mut self) {
        if let Some((_, notice)) = self.awaiting_finality.pop_front() {
            self.outgoing.push(notice);
        }
    }
}

fn results(topic: &str, happening: &Happening) -> Vec<Value> {
    let in_context = |slot: u64, value: Value| json!({"context": {"slot": slot}, "value": value});
    match (topic, happening) {
        ("slot", Happening::Slot(slot)) => {
            vec![json!({"slot": slot, "parent": slot - 1, "root": slot - 32})]
        }
        ("logs", Happening::Transaction(done)) if !done.calls.is_empty() => {
            vec![in_context(
                done.slot,
                json!({"signature": done.signature, "err": null, "logs": done.logs()}),
            )]
        }
        ("program", Happening::Transaction(done)) => {
            let mut results = Vec::new();
            for (address, account) in &done.written {
                let keyed = json!({"pubkey": address.to_string(), "account": account.to_json()});
                results.push(in_context(done.slot, keyed));
            }
            results
        }
        _ => Vec::new(),
    }
}
