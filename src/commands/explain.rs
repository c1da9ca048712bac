use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::Args;
use ingest::Harvest;
use market::{
    Address, AlertKind, CardState, Listing, text,
    time::{self, Timestamp},
};
use notifier::render::dollars;
use rules::{Rule, RuleSet, Subject};
use serde_json::Value;
use venues::collectorcrypt::CollectorCrypt;

use super::scan::{Survey, read_page};
use crate::{
    RuleFiles,
    config::{Config, Sources},
    terminal::say,
};

#[derive(Args)]
pub struct Explain {
    /// The card's address, or the link in an alert
    #[arg(value_parser = |text: &str| text.trim_end_matches('/').rsplit('/').next().unwrap_or(text).parse::<Address>())]
    mint: Address,
    #[command(flatten)]
    pub rules: RuleFiles,
    /// Take the card from a saved page of Collector Crypt's /marketplace
    #[arg(long, value_name = "PAGE.json")]
    from: Option<PathBuf>,
}

impl Explain {
    pub async fn execute(&self, sources: Sources) -> anyhow::Result<()> {
        let loaded = sources.load()?;
        let state = self.find(&loaded.config).await?;
        let card = &state.card;
        let ago = |at| time::roughly(time::between(at, Timestamp::now()));
        say!("{}", text::printable(card.name.as_deref().unwrap_or("(no title known)")))?;
        match (card.value(), card.insured_usdc) {
            (Some(value), _) => {
                say!("insured {}, checked {} ago", dollars(value), card.checked_at.map_or("?".into(), ago))?
            }
            (None, Some(placeholder)) => say!("no insured value: {} is a placeholder", dollars(placeholder))?,
            (None, None) => say!("no insured value")?,
        }
        let listing = state.best_ask().or_else(|| state.listings.iter().max_by_key(|listing| listing.changed_at));
        match listing {
            None => say!("not listed in USDC on Collector Crypt")?,
            Some(listing) => {
                let status = listing
                    .removal
                    .as_ref()
                    .map_or("listed".into(), |removal| format!("removed ({})", removal.reason.name()));
                let price = listing.price.map_or("an unknown price".into(), dollars);
                say!("{status} at {price}, {} ago, according to {}", ago(listing.changed_at), listing.source.name())?;
            }
        }
        let subject = listing.map_or_else(
            || Subject::new(self.mint, card, None),
            |listing| Subject::of_listing(self.mint, card, listing),
        );
        loaded.rules.rules().iter().try_for_each(|rule| explain_rule(rule, &subject, listing))
    }

    /// The card as the running pipeline holds it, or else as Collector Crypt shows it now.
    async fn find(&self, config: &Config) -> anyhow::Result<CardState> {
        let mint = self.mint;
        let mut harvest = Harvest::default();
        if let Some(path) = &self.from {
            harvest = read_page(path)?;
        } else {
            if let Some(store) = config.existing_store().await?
                && let Some(state) = store.card_state(mint).await?
            {
                return Ok(state);
            }
            if !config.collectorcrypt.enabled {
                bail!("{mint} is not in the book, and [collectorcrypt] is off: give a saved page with --from");
            }
            let client = CollectorCrypt::new(venues::http::client()?, &config.collectorcrypt);
            let row =
                client.card_with_listing(mint).await?.with_context(|| format!("Collector Crypt has no card {mint}"))?;
            harvest.add_collectorcrypt_row(&row, Timestamp::now(), None);
            if let Some(parked) = harvest.parked.pop() {
                bail!("Collector Crypt's record of {mint} cannot be read: {}", parked.cause);
            }
        }
        let card = harvest.observations.iter().find(|seen| seen.mint == mint).and_then(|seen| seen.card.clone());
        let card = card.with_context(|| format!("there is no card {mint} in that page"))?;
        let mut survey = Survey::new(RuleSet::default());
        survey.take_in(harvest);
        Ok(survey.engine.card(mint).cloned().unwrap_or(CardState { card, ..CardState::default() }))
    }
}

fn explain_rule(rule: &Rule, subject: &Subject<'_>, listing: Option<&Listing>) -> anyhow::Result<()> {
    let findings = rule.explain(subject);
    let alerted = listing.and_then(|listing| listing.alerted.iter().find(|alerted| alerted.rule == rule.id));
    let verdict = match (rule.kind(), listing.map(Listing::is_open), alerted) {
        _ if findings.iter().any(|finding| !finding.holds) => "no match".into(),
        (AlertKind::Listing, None | Some(false), _) => "no match: the card is not listed".into(),
        (AlertKind::Removal, None | Some(true), _) => "no match: the listing has not been removed".into(),
        (.., Some(alerted)) => {
            format!("MATCH, alerted at {} and again after a drop of {}%", dollars(alerted.price), rule.realert_drop())
        }
        _ => "MATCH".into(),
    };
    say!("\n{}: {verdict}", rule.id)?;
    for finding in findings {
        let mark = if finding.holds { "ok  " } else { "FAIL" };
        say!("  {mark} {} = {}, found {}", finding.key, plain(&finding.wanted), plain(&finding.found))?;
    }
    Ok(())
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => "nothing (unknown)".into(),
        Value::String(value) => text::printable(value),
        Value::Array(values) => values.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
