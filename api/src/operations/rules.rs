//! The rules in force, and drafts. A draft is never put in force from here.

use std::{sync::Arc, time::Duration};

use market::time::{self, Timestamp};
use rules::{Context, RuleSet, Study, Terms, file::Document};
use serde_json::{Value, json};

use super::{input, market::listing, page_size};
use crate::{Level, Module, Operation, Service, registry::Reply, service::Failure};

const MOST_DRAFT_RULES: usize = 20;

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
                "Replays the stored history through draft rules.",
                "events:integer rules:array",
                backtest,
            ),
        ],
    }
}

input!(Paged { limit: Option<u32>, offset: Option<usize>, });

async fn list(service: Service, _: Level, Paged { limit, offset }: Paged) -> Reply {
    let (rules, snapshot) = (service.desk.library.in_force().await?, service.snapshot().await?);
    let page = rules.rules().iter().skip(offset.unwrap_or(0)).take(page_size(limit.or(Some(100))) as usize);
    let page: Value = page.map(|rule| json!({"id": rule.id, "on": rule.kind().name(), "hits_24h": snapshot.hits.get(rule.id.as_str()).unwrap_or(&0), "definition": rule})).collect();
    Ok(json!({"rules": page, "total": rules.rules().len()}))
}

input!(Draft {
    /// One or more [[rule]] tables.
    toml: String,
    /// How far back a backtest counts alerts. The default is all of the history.
    hours: Option<u32>,
});

impl Draft {
    fn rules(&self) -> Result<RuleSet, Failure> {
        let rules =
            RuleSet::from_document(&Document::new("the draft", self.toml.as_str())).map_err(Failure::invalid)?;
        if rules.rules().len() > MOST_DRAFT_RULES {
            Err(Failure::invalid("a draft has at most 20 rules"))
        } else {
            Ok(rules)
        }
    }
}

async fn try_on_book(service: Service, _: Level, draft: Draft) -> Reply {
    let (rules, snapshot, context) =
        (draft.rules()?, service.snapshot().await?, Context::stored(&service.store).await?);
    let judge = move || {
        let matches = |(mint, state): &&(_, _)| {
            rules.rules().iter().any(|rule| rule.judge(*mint, state, &context, Timestamp::now()).matches)
        };
        let found: Vec<_> = snapshot.listed.iter().filter(matches).collect();
        let shown: Value =
            found.iter().take(page_size(None) as usize).map(|(mint, state)| listing(*mint, state)).collect();
        json!({"rules": rules.rules().iter().map(|rule| &rule.id).collect::<Vec<_>>(), "total": found.len(), "matches": shown})
    };
    tokio::task::spawn_blocking(judge).await.map_err(Failure::unavailable)
}

async fn backtest(service: Service, _: Level, draft: Draft) -> Reply {
    let from =
        draft.hours.map_or(Timestamp::MIN, |hours| time::before(Timestamp::now(), Duration::from_hours(hours.into())));
    let mut study = Study::new(Some(Arc::new(draft.rules()?)), Terms { from, ..Terms::default() });
    let _turn =
        service.heavy_work.try_acquire().map_err(|_| Failure::unavailable("another backtest or checkup is running"))?;
    study.replay(&*service.bus, &service.desk.library, &mut |_| {}).await?;
    Ok(json!({"events": study.events, "rules": study.finish()}))
}
