//! The table of operations. The routes, the OpenAPI document and MCP's tools all come from here.
//!
//! To add one, write its method in `control`, and give it an entry below.

use std::sync::LazyLock;

use control::{
    Control, Mode,
    operations::status::{RuntimeStatus, StatusQuery},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    access::Level,
    agent,
    operation::{
        Operation,
        Route::{Get, Post},
    },
};

/// Operations that belong together.
pub struct Module {
    pub id: &'static str,
    /// Their tag in the OpenAPI document.
    pub(crate) category: &'static str,
    operations: Vec<Operation>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NoInput {}

/// In the order in which an agent is shown them.
static MODULES: LazyLock<Vec<Module>> = LazyLock::new(|| {
    vec![
        Module {
            id: "agent",
            category: "operation",
            operations: agent_operations(),
        },
        Module {
            id: "market",
            category: "market",
            operations: market_operations(),
        },
        Module {
            id: "rules",
            category: "rules",
            operations: rules_operations(),
        },
        Module {
            id: "team",
            category: "alerts",
            operations: team_operations(),
        },
        Module {
            id: "ledger",
            category: "trading",
            operations: ledger_operations(),
        },
        Module {
            id: "proposals",
            category: "trading",
            operations: proposals_operations(),
        },
    ]
});

fn agent_operations() -> Vec<Operation> {
    vec![
        Operation::new(
            "agent_start",
            Get("/agent/start"),
            "The playbook. Call it first.",
            |control, _, _: NoInput| async move { Ok(agent::playbook(&control)) },
        )
        .without_outside_text(),
        Operation::new(
            "runtime_status",
            Get("/status"),
            "Sources, parts, lag, channels, the trading mode and the tools on offer.",
            status_with_tools,
        ),
        Operation::new(
            "wallet_guard",
            Get("/agent/wallet"),
            "What the signer would allow, and what budget is left.",
            |control, _, _: NoInput| async move { control.wallet_guard().await },
        ),
        Operation::new(
            "prepare_action",
            Get("/agent/prepare"),
            "For a buy, a sale or a flip: the route, the facts, the guards and the retry \
             rules. It opens nothing.",
            |control, _, input| async move { control.prepare_action(input).await },
        ),
        Operation::new(
            "prepare_mandate",
            Get("/agent/mandate"),
            "Drafts a mandate. It authorises nothing until a person installs it in the \
             signer.",
            |control, _, input| async move { control.prepare_mandate(input) },
        )
        .without_outside_text(),
        Operation::new(
            "next_action",
            Get("/agent/next"),
            "Whether a retry is safe after an error code or in a trade's state, and what to \
             do.",
            |control, _, input| async move { control.next_action(input).await },
        ),
        Operation::new(
            "skills_bundle",
            Get("/agent/skill"),
            "The operating guide, as an installable skill file.",
            |control, _, _: NoInput| async move { Ok(agent::skill_file(&control)) },
        )
        .without_outside_text(),
    ]
}

fn market_operations() -> Vec<Operation> {
    vec![
        Operation::new(
            "list_alerts",
            Get("/alerts"),
            "Alerts, newest first, with which have gone or been claimed.",
            |control, _, input| async move { control.list_alerts(input).await },
        ),
        Operation::new(
            "search_deals",
            Get("/book"),
            "Listed cards, the deepest discount first. `text` takes a collector's words.",
            |control, _, input| async move { control.search_deals(input).await },
        ),
        Operation::new(
            "get_card",
            Get("/card"),
            "A card's ask, bids, history and comparable sales, and why each rule does or does \
             not match.",
            |control, _, input| async move { control.get_card(input).await },
        ),
        Operation::new(
            "find_trade_matches",
            Get("/matches"),
            "Cards near a value: listed ones to buy, and unlisted ones to propose for.",
            |control, _, input| async move { control.find_trade_matches(input).await },
        ),
    ]
}

fn rules_operations() -> Vec<Operation> {
    vec![
        Operation::new(
            "list_rules",
            Get("/rules"),
            "The rules in force, with their alerts in the last 24 hours.",
            |control, _, input| async move { control.list_rules(input).await },
        ),
        Operation::new(
            "validate_rule",
            Post("/rules/try"),
            "Checks draft rules, and shows the cards that they match now.",
            |control, _, input| async move { control.validate_rule(input).await },
        ),
        Operation::new(
            "backtest_rule",
            Post("/rules/backtest"),
            "Replays the stored history through draft rules. Until `done` is true, ask again \
             with the same draft.",
            |control, _, input| async move { control.backtest_rule(input).await },
        ),
    ]
}

fn team_operations() -> Vec<Operation> {
    vec![
        Operation::new(
            "list_silences",
            Get("/silences"),
            "The silences in force.",
            |control, _, _: NoInput| async move { control.list_silences().await },
        ),
        Operation::new(
            "silence",
            Post("/silences"),
            "Stops the alerts of one rule, card or seller for a while. Trading goes on.",
            |control, _, input| async move { control.silence(input, "the API").await },
        )
        .needing(Level::Assist),
        Operation::new(
            "end_silence",
            Post("/silences/end"),
            "Ends a silence.",
            |control, _, input| async move { control.end_silence(input).await },
        )
        .needing(Level::Assist)
        .for_people(),
        Operation::new(
            "claim",
            Post("/claims"),
            "Claims a card for an hour. The reply names whoever was first.",
            |control, _, input| async move { control.claim(input).await },
        )
        .needing(Level::Assist)
        .for_people(),
    ]
}

fn ledger_operations() -> Vec<Operation> {
    vec![
        Operation::new(
            "list_trades",
            Get("/trades"),
            "Trades, newest first, with positions and profit.",
            |control, _, input| async move { control.list_trades(input).await },
        ),
        Operation::new(
            "halt",
            Post("/halt"),
            "Stops all trading. Only a person can resume it.",
            |control, _, input| async move { control.halt(input, "halted through the API").await },
        )
        .needing(Level::Assist),
        Operation::new(
            "resume",
            Post("/resume"),
            "Starts trading again after a halt.",
            |control, _, _: NoInput| async move { control.resume().await },
        )
        .needing(Level::Operate)
        .for_people(),
        Operation::new(
            "decide",
            Post("/trades/decide"),
            "Approves or rejects a proposed trade. Above the mandate's threshold the signer's \
             admin must approve it too.",
            |control, _, input| async move { control.decide(input, "a person on the board").await },
        )
        .needing(Level::Operate)
        .for_people(),
    ]
}

fn proposals_operations() -> Vec<Operation> {
    vec![
        Operation::new(
            "propose_trade",
            Post("/trades"),
            "Puts a trade in the approval queue. Nothing happens until a person approves it.",
            |control, _, input| async move { control.propose_trade(input).await },
        )
        .needing(Level::Operate)
        .with_signer(),
    ]
}

pub(crate) fn operations() -> impl Iterator<Item = (&'static Module, &'static Operation)> {
    MODULES.iter().flat_map(|module| {
        module
            .operations
            .iter()
            .map(move |operation| (module, operation))
    })
}

/// What an agent is offered, with this token and in this trading mode.
pub fn tools(
    level: Level,
    mode: Mode,
) -> impl Iterator<Item = (&'static Module, &'static Operation)> {
    operations().filter(move |(_, operation)| operation.is_tool(level, mode))
}

#[derive(Serialize, JsonSchema)]
struct StatusWithTools {
    #[serde(flatten)]
    status: RuntimeStatus,
    /// What an agent with this token is offered.
    tools: Vec<OfferedTool>,
}

#[derive(Serialize, JsonSchema)]
struct OfferedTool {
    module: &'static str,
    name: &'static str,
    /// Whether it changes state, and whether it needs the signer.
    policy: String,
}

async fn status_with_tools(
    control: Control,
    level: Level,
    query: StatusQuery,
) -> control::Result<StatusWithTools> {
    let status = control.runtime_status(query).await?;
    let mut offered = Vec::new();
    for (module, tool) in tools(level, status.mode) {
        offered.push(OfferedTool {
            module: module.id,
            name: tool.name,
            policy: tool.policy(),
        });
    }
    Ok(StatusWithTools {
        status,
        tools: offered,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_get_changes_state() {
        for (_, operation) in operations() {
            let is_get = matches!(operation.route, Get(_));
            assert!(!(is_get && operation.changes_state()), "{}", operation.name);
        }
    }

    #[test]
    fn schemas_are_objects_without_references() {
        for (_, operation) in operations() {
            for schema in [&operation.input_schema, &operation.reply_schema] {
                assert_eq!(schema["type"], "object", "{}", operation.name);
                assert!(!schema.contains_key("$defs"), "{}", operation.name);
            }
        }
    }
}
