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

use super::ledger::Happening;
use crate::Shared;

/// How late a subscriber hears who did not ask for `confirmed`.
const FINALITY: Duration = Duration::from_secs(13);

pub(super) async fn accept(
    State(world): State<Shared>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    let login = world
        .lock()
        .faults
        .node_login
        .map(|login| format!("Basic {}", BASE64_STANDARD.encode(login)));
    if login.is_some_and(|login| {
        headers
            .get(AUTHORIZATION)
            .is_none_or(|given| *given != *login)
    }) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    upgrade.on_upgrade(async move |socket| serve(world, socket).await.unwrap_or_default())
}

async fn serve(world: Shared, mut socket: WebSocket) -> Option<()> {
    let (mut happenings, number) = {
        let mut world = world.lock();
        world.sockets_opened += 1;
        (world.ledger.happenings.subscribe(), world.sockets_opened)
    };
    let (mut subscriptions, mut late) = (
        Vec::<(String, bool)>::new(),
        VecDeque::<(Instant, Value)>::new(),
    );
    loop {
        let mut outgoing = Vec::new();
        tokio::select! {
            message = socket.recv() => if let Message::Text(text) = message?.ok()? {
                let call: Value = text.parse().ok()?;
                let topic = call["method"].as_str()?.strip_suffix("Subscribe")?.to_owned();
                let is_final = topic != "slot" && call["params"][1]["commitment"] != "confirmed";
                outgoing.push(json!({"jsonrpc": "2.0", "id": call["id"], "result": subscriptions.len()}));
                subscriptions.push((topic, is_final));
            },
            happening = happenings.recv() => {
                let happening = happening.ok()?;
                let mute = world.lock().faults.node_mutes;
                for (id, (topic, is_final)) in subscriptions.iter().enumerate().filter(|(_, (topic, _))| mute != Some(topic)) {
                    for result in results(topic, &happening) {
                        let params = json!({"subscription": id, "result": result});
                        let notice = json!({"jsonrpc": "2.0", "method": format!("{topic}Notification"), "params": params});
                        if *is_final { late.push_back((Instant::now() + FINALITY, notice)) } else { outgoing.push(notice) }
                    }
                }
            }
            () = sleep_until(late.front().map_or_else(Instant::now, |(due, _)| *due)), if !late.is_empty() => {
                outgoing.extend(late.pop_front().map(|(_, notice)| notice));
            }
        }
        // The connection stays open, and nothing more comes over it.
        if number <= world.lock().faults.silent_sockets {
            continue;
        }
        for message in outgoing {
            socket.send(message.to_string().into()).await.ok()?;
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
            let keyed = done
                .written
                .iter()
                .map(|(address, account)| json!({"pubkey": address.to_string(), "account": account.to_json()}));
            keyed.map(|keyed| in_context(done.slot, keyed)).collect()
        }
        _ => Vec::new(),
    }
}
