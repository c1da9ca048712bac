//! The rules in force, and drafts of new ones. A draft is never put in force from here.

use std::{collections::HashMap, sync::Arc, time::Duration};

use compact_str::CompactString;
use engine::{Backtest, BacktestOptions, Rule, RuleSet, Situation, draw_bands, file::Document};
use market::{
    Address, AlertKind, Card, Context,
    time::{self, Timestamp},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::{USUAL_PAGE, page_size};
pub use crate::backtest_runs::BacktestReport;
use crate::{
    Control, ControlError, Result,
    backtest_runs::{self, Question},
    book_cache::BookSnapshot,
    views::ListingView,
    words::DraftNotes,
};

const USUAL_RULES_PAGE: u32 = 100;
const MOST_DRAFT_RULES: usize = 20;
/// Under the minute after which MCP clients give up.
const LONGEST_WAIT_SECONDS: u32 = 50;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleQuery {
    pub limit: Option<u32>,
    pub offset: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct RulePage {
    pub rules: Vec<RuleView>,
    /// How many rules are in force, over all pages.
    pub total: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct RuleView {
    pub id: CompactString,
    /// What it alerts on, such as `listing` or `bid`.
    pub on: &'static str,
    /// Its alerts in the last 24 hours.
    pub hits_24h: i64,
    /// The keys of its [[rule]] table.
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub definition: Rule,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Draft {
    /// One or more [[rule]] tables.
    pub toml: String,
}

#[derive(Serialize, JsonSchema)]
pub struct DraftMatches {
    /// The ids of the draft's rules.
    pub rules: Vec<CompactString>,
    /// How many cards any of them matches now.
    pub total: usize,
    /// The first of those cards, the deepest discount first.
    pub matches: Vec<ListingView>,
    #[serde(flatten)]
    pub notes: DraftNotes,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DraftBacktest {
    /// One or more [[rule]] tables.
    pub toml: String,
    /// How far back it counts alerts. The default is all of the history.
    pub hours: Option<u32>,
    /// How long to wait for the end before replying, up to 50. The default is not at all.
    pub wait_seconds: Option<u32>,
}

impl Control {
    pub async fn list_rules(&self, query: RuleQuery) -> Result<RulePage> {
        let in_force = self.rules.in_force().await?;
        let snapshot = self.book.snapshot(&self.store).await?;
        let offset = query.offset.unwrap_or(0);
        let limit = page_size(query.limit.or(Some(USUAL_RULES_PAGE))) as usize;

        let mut rules = Vec::new();
        for rule in in_force.rules().iter().skip(offset).take(limit) {
            let hits = snapshot.alerts_by_rule.get(rule.id.as_str());
            rules.push(RuleView {
                id: rule.id.clone(),
                on: rule.kind().name(),
                hits_24h: hits.copied().unwrap_or(0),
                definition: rule.clone(),
            });
        }
        Ok(RulePage {
            rules,
            total: in_force.rules().len(),
        })
    }

    /// Checks a draft, and finds the cards that it matches now.
    pub async fn validate_rule(&self, draft: Draft) -> Result<DraftMatches> {
        let rules = parse_draft(draft.toml).await?;
        let snapshot = self.book.snapshot(&self.store).await?;
        let context = self.context().await?;
        let targets = self.store.cards(&rules.target_mints()).await?;
        spawn_blocking(move || match_draft(&rules, &snapshot, context, &targets))
            .await
            .map_err(ControlError::unavailable)
    }

    /// Starts a backtest of a draft, or reports on the one that the same request started.
    pub async fn backtest_rule(&self, request: DraftBacktest) -> Result<BacktestReport> {
        let rules = parse_draft(request.toml.clone()).await?;
        let notes = DraftNotes::of(&rules);
        let mut options = BacktestOptions::default();
        if let Some(hours) = request.hours {
            options.from = time::before(Timestamp::now(), Duration::from_hours(hours.into()));
        }
        let bus = self.bus().await?;
        let question = Question {
            draft: request.toml,
            hours: request.hours,
        };
        let run = self.backtests.join_or_start(question, || {
            let permit = self.begin_heavy_work()?;
            let backtest = Backtest::new(Some(rules), options);
            Ok(backtest_runs::spawn(
                backtest,
                bus,
                self.store.clone(),
                permit,
            ))
        })?;

        let wait_seconds = request.wait_seconds.unwrap_or(0).min(LONGEST_WAIT_SECONDS);
        self.backtests
            .report(run, Duration::from_secs(wait_seconds.into()), notes)
            .await
    }
}

/// A long draft takes a while to index, so that is done where it holds up no other request.
async fn parse_draft(toml: String) -> Result<Arc<RuleSet>> {
    let parse = move || RuleSet::from_document(&Document::new("the draft", toml));
    let parsed = spawn_blocking(parse)
        .await
        .map_err(ControlError::unavailable)?;
    let rules = parsed?;
    if rules.rules().len() > MOST_DRAFT_RULES {
        return Err(ControlError::invalid("a draft has at most 20 rules"));
    }
    Ok(rules)
}

/// `targets` are the cards that the draft's `trade_match` rules name.
fn match_draft(
    rules: &RuleSet,
    snapshot: &BookSnapshot,
    mut context: Context,
    targets: &HashMap<Address, Card>,
) -> DraftMatches {
    let now = Timestamp::now();
    // The stored bands belong to the rules in force.
    let bands = draw_bands(rules, &situations(snapshot, &context, now), targets);
    context.bands = bands;

    let mut matches = Vec::new();
    let mut total = 0;
    for situation in situations(snapshot, &context, now) {
        // A removal is an event, so a card as it stands never matches a rule about one.
        let matching = situation.matching_rules(rules);
        if matching
            .iter()
            .any(|rule| rule.kind() != AlertKind::Removal)
        {
            total += 1;
            if matches.len() < USUAL_PAGE as usize {
                matches.push(ListingView::of(situation));
            }
        }
    }
    let ids = rules.rules().iter().map(|rule| rule.id.clone()).collect();
    DraftMatches {
        rules: ids,
        total,
        matches,
        notes: DraftNotes::of(rules),
    }
}

fn situations<'a>(
    snapshot: &'a BookSnapshot,
    context: &'a Context,
    now: Timestamp,
) -> Vec<Situation<'a>> {
    let cards = snapshot.on_market.iter();
    cards
        .map(|(mint, state)| Situation {
            mint: *mint,
            state,
            context,
            now,
        })
        .collect()
}
