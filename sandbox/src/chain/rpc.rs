//! The node's JSON-RPC calls, with the public endpoint's limits.

use axum::{
    Json,
    extract::State,
    http::{StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use solana_pubkey::Pubkey;

use super::Account;
use crate::{Shared, World, limit::Limit};

/// About 13 seconds.
const FINALITY_SLOTS: u64 = 32;

pub(crate) type Refusal = (i64, &'static str);
pub(crate) const INVALID: Refusal = (-32_602, "Invalid params");

pub(super) async fn answer(State(world): State<Shared>, Json(call): Json<Value>) -> Response {
    let method = call["method"].as_str().unwrap_or_default();
    if world.lock().spring_trap(method).is_some() {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
    let world = &mut *world.lock();
    let response = refusal(world, method).unwrap_or_else(|| {
        let mut reply = json!({"jsonrpc": "2.0", "id": call["id"]});
        match result(world, method, &call["params"]) {
            Ok(result) => reply["result"] = result,
            Err((code, message)) => reply["error"] = json!({"code": code, "message": message}),
        }
        Json(reply).into_response()
    });
    world.note_request(&format!("/solana/{method}").parse::<Uri>().unwrap_or_default(), response.status());
    response
}

fn refusal(world: &mut World, method: &str) -> Option<Response> {
    if let Some(status) = world.faults.node_status.and_then(|status| StatusCode::from_u16(status).ok()) {
        return Some(status.into_response());
    }
    let per_method = world.options.node_calls_per_10s;
    let mut admit = |name: &str, most| {
        let window = std::time::Duration::from_secs(10);
        world.node_limits.entry(name.into()).or_insert_with(|| Limit::new(most, window)).admit()
    };
    let wait = admit(method, per_method).and_then(|()| admit("", per_method * 5 / 2)).err()?;
    Some((StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, wait)]).into_response())
}

fn result(world: &mut World, method: &str, params: &Value) -> Result<Value, Refusal> {
    let (ledger, config) = (&world.ledger, &params[1]);
    let is_final =
        method != "getSignatureStatuses" && !matches!(config["commitment"].as_str(), Some("confirmed" | "processed"));
    let slot = ledger.slot - world.faults.node_lag - if is_final { FINALITY_SLOTS } else { 0 };
    if config["minContextSlot"].as_u64() > Some(slot) {
        return Err((-32_016, "Minimum context slot has not been reached"));
    }
    let then = ledger.as_of(slot);
    let account = |address: &Pubkey| then.get(address).copied().unwrap_or_else(|| ledger.accounts.get(address));
    let key = |text: &Value| text.as_str().and_then(|text| text.parse::<Pubkey>().ok()).ok_or(INVALID);
    let mut transactions = ledger.transactions.iter().rev().filter(|transaction| transaction.slot <= slot);
    let in_context = |value: Value| {
        let mut reply = json!({"context": {"slot": slot}});
        reply["value"] = value;
        reply
    };
    match method {
        "getProgramAccounts" if world.faults.node_refuses_snapshots => {
            Err((-32_010, "excluded from account secondary indexes"))
        }
        "getProgramAccounts" | "getMultipleAccounts" if config["encoding"] != "base64" => Err(INVALID),
        "getProgramAccounts" => {
            let (program, filter) = (key(&params[0])?, &config["filters"][0]["memcmp"]);
            let filter =
                filter["offset"].as_u64().map(|offset| Ok((offset as usize, key(&filter["bytes"])?))).transpose()?;
            let passes = |account: &&Account| {
                account.owner == program
                    && filter.is_none_or(|(at, key)| account.data.get(at..at + 32) == Some(key.as_ref()))
            };
            let closed = then.keys().filter(|address| !ledger.accounts.contains_key(address));
            let keyed = |address: &Pubkey| {
                let found = account(address).filter(passes)?.to_json();
                Some(Value::from_iter([("pubkey", address.to_string().into()), ("account", found)]))
            };
            let found = ledger.accounts.keys().chain(closed).filter_map(keyed).collect();
            Ok(if config["withContext"] == true { in_context(found) } else { found })
        }
        "getMultipleAccounts" => {
            let keys = params[0].as_array().filter(|keys| keys.len() <= 100).ok_or(INVALID)?;
            let found = keys.iter().map(|text| Ok(account(&key(text)?).map_or(Value::Null, Account::to_json)));
            Ok(in_context(found.collect::<Result<_, _>>()?))
        }
        "getTransaction" => {
            Ok(transactions.find(|found| params[0] == found.signature).map_or(Value::Null, |found| found.to_json()))
        }
        "isBlockhashValid" => Ok(in_context(ledger.is_recent(params[0].as_str().unwrap_or_default()).into())),
        "getSignatureStatuses" => {
            let found = transactions.find(|found| params[0][0] == found.signature);
            Ok(in_context(json!([
                found.map(|found| json!({"slot": found.slot, "err": null, "confirmationStatus": "confirmed"}))
            ])))
        }
        "simulateTransaction" => {
            let transaction = params[0]
                .as_str()
                .and_then(crate::trading::decode)
                .filter(|_| config["encoding"] == "base64")
                .ok_or(INVALID)?;
            let executed = match world.machine.run(ledger, &transaction) {
                Ok(executed) => executed,
                Err(error) => return Ok(in_context(json!({"err": error, "accounts": null}))),
            };
            let after = |text: &Value| {
                let address = key(text)?;
                let written =
                    executed.accounts.iter().find(|(key, _)| *key == address).map(|(_, account)| account.as_ref());
                Ok(written.unwrap_or_else(|| ledger.accounts.get(&address)).map_or(Value::Null, Account::to_json))
            };
            let accounts: Value = config["accounts"]["addresses"]
                .as_array()
                .into_iter()
                .flatten()
                .map(after)
                .collect::<Result<_, _>>()?;
            Ok(in_context(
                json!({"err": null, "accounts": accounts, "innerInstructions": Some(executed.inner).filter(|_| config["innerInstructions"] == true)}),
            ))
        }
        "getSignaturesForAddress" => {
            let address = key(&params[0])?;
            let named = transactions.filter(|found| {
                address == super::program::MARKETPLACE
                    || found.calls.iter().any(|call| call.accounts.contains(&address))
            });
            let named = named.take(config["limit"].as_u64().unwrap_or(1_000) as usize);
            Ok(named.map(|found| json!({"signature": found.signature, "slot": found.slot, "err": null, "memo": null, "blockTime": found.time})).collect())
        }
        _ => Err((-32_601, "Method not found")),
    }
}
