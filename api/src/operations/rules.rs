//! The rules in force, and drafts. A draft is never put in force from here.

use std::time::Duration;

use engine::{RuleSet, file::Document};
use market::time::Timestamp;
use serde_json::{Value, json};

use super::{input, market::listing, page_size};
use crate::{Level, Module, Operation, Service, registry::Reply, service::Failure};

const MOST_DRAFT_RULES: usize = 20;
/// Under the minute after which MCP clients give up.
const LONGEST_WAIT_SECONDS: u32 = 50;

pub(super) fn module() -> Module {
    Module {
        id: "rules",
        category: "rules",
        depends_on: &["market"],
        expected_tools: &["list_rules", "validate_rule", "backtest_rule"],
        applies: |_, _| true,
        operations: vec![
            Operation::new(
                "list_rules",
                "GET /rules",
                "The rules in force, with their alerts in the last 24 hours.",
                "rules:array total:integer",
                list,
            ),
            Operation::new(
                "validate_rule",
                "POST /rules/try",
                "Checks draft rules, and shows the listed cards that they match now.",
                "rules:array total:integer matches:array",
                try_on_book,
            ),
            Operation::new(
                "backtest_rule",
                "POST /rules/backtest",
                "Replays the stored history through draft rules. Until `done` is true, ask again \
                 with the same draft.",
                "done:boolean events:integer rules:array",
                backtest,
            ),
        ],
    }
}

input!(Paged { limit: Option<u32>, offset: Option<usize>, });

async fn list(service: Service, _: Level, Paged { limit, offset }: Paged) -> Reply {
    let (rules, snapshot) = (
        service.desk.library.in_force().await?,
        service.snapshot().await?,
    );
    let page = rules
        .rules()
        .iter()
        .skip(offset.unwrap_or(0))
        .take(page_size(limit.or(Some(100))) as usize);
    let page: Value = page.map(|rule| json!({"id": rule.id, "on": rule.kind().name(), "hits_24h": snapshot.hits.get(rule.id.as_str()).unwrap_or(&0), "definition": rule})).collect();
    Ok(json!({"rules": page, "total": rules.rules().len()}))
}

input!(Draft {
    /// One or more [[rule]] tables.
    toml: String,
});

fn parse_draft(toml: &str) -> Result<RuleSet, Failure> {
    let rules =
        RuleSet::from_document(&Document::new("the draft", toml)).map_err(Failure::invalid)?;
    if rules.rules().len() > MOST_DRAFT_RULES {
        Err(Failure::invalid("a draft has at most 20 rules"))
    } else {
        Ok(rules)
    }
}

async fn try_on_book(service: Service, _: Level, Draft { toml }: Draft) -> Reply {
    let (snapshot, context) = (service.snapshot().await?, service.store.context().await?);
    let judge = move || {
        let (rules, now) = (parse_draft(&toml)?, Timestamp::now());
        let matches =
            |(mint, state): &&(_, _)| !rules.matching_now(*mint, state, &context, now).is_empty();
        let found: Vec<_> = snapshot.listed.iter().filter(matches).collect();
        let shown: Value = found
            .iter()
            .take(page_size(None) as usize)
            .map(|(mint, state)| listing(*mint, state))
            .collect();
        Ok(
            json!({"rules": rules.rules().iter().map(|rule| &rule.id).collect::<Vec<_>>(), "total": found.len(), "matches": shown}),
        )
    };
    tokio::task::spawn_blocking(judge)
        .await
        .map_err(Failure::unavailable)?
}

input!(Backtest {
    /// One or more [[rule]] tables.
    toml: String,
    /// How far back it counts alerts. The default is all of the history.
    hours: Option<u32>,
    /// How long to wait for the end before replying, up to 50. The default is not at all.
    wait_seconds: Option<u32>,
});

async fn backtest(
    service: Service,
    _: Level,
    Backtest {
        toml,
        hours,
        wait_seconds,
    }: Backtest,
) -> Reply {
    let run = service
        .backtests
        .join_or_start(&service, parse_draft(&toml)?, (toml, hours))?;
    let wait = Duration::from_secs(wait_seconds.unwrap_or(0).min(LONGEST_WAIT_SECONDS).into());
    service.backtests.report(run, wait).await
}
