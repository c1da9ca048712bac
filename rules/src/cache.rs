//! Rule sets travel as an id on the log and a body in the store. This turns one into the other.

use std::{sync::Arc, time::Duration};

use bus::Bus;
use engine::{Input, RuleSet, StoredRules, WrittenRules};
use market::{Envelope, Event};
use moka::{policy::EvictionPolicy, sync::Cache};
use store::{Store, WrittenRule};
use telemetry::METRICS;

use crate::ServiceError;

const LOOK_EVERY: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct RuleSetCache {
    store: Store,
    /// Every partition shares one compiled copy.
    compiled: Cache<String, Arc<RuleSet>>,
}

impl RuleSetCache {
    pub fn new(store: Store) -> Self {
        let compiled = Cache::builder()
            .max_capacity(2)
            .eviction_policy(EvictionPolicy::lru())
            .build();
        Self { store, compiled }
    }

    /// Puts the rules of the files in force, from this point of the log on.
    pub async fn publish(
        &self,
        bus: &(dyn Bus + 'static),
        rules: &WrittenRules,
    ) -> Result<(), ServiceError> {
        let StoredRules { id, body } = rules.set.stored();
        let mut written = Vec::new();
        for (rule, text) in rules.set.rules().iter().zip(&rules.texts) {
            written.push(WrittenRule {
                id: &rule.id,
                kind: rule.kind().name(),
                text,
            });
        }
        let version = self.store.save_file_rules(&id, &body, &written).await?;
        METRICS
            .inventory
            .with_label_values(&["rules"])
            .set(written.len() as i64);
        self.compiled.insert(id.clone(), rules.set.clone());
        self.compiled.run_pending_tasks();
        Ok(bus
            .publish([Envelope::new(Event::Rules { id, version })])
            .await?)
    }

    /// Publishes the latest set again if the engines lack it, as when a replica died between saving
    /// it and publishing it. An engine that has it already ignores that.
    pub async fn keep_published(&self, bus: &(dyn Bus + 'static)) -> Result<(), ServiceError> {
        let mut published = 0;
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            if let Some((id, version)) = self.store.rule_set_in_force().await?
                && version > published
                && version > self.store.context().await?.rules_version
            {
                bus.publish([Envelope::new(Event::Rules { id, version })])
                    .await?;
                published = version;
            }
        }
    }

    /// The set that was published last, by any replica.
    pub async fn in_force(&self) -> Result<Arc<RuleSet>, ServiceError> {
        match self.store.rule_set_in_force().await? {
            Some((id, _)) => self.get(&id).await,
            None => Ok(Arc::default()),
        }
    }

    /// An event as the engine takes it: with its set, if it puts one in force.
    pub(crate) async fn input_for(&self, event: Event) -> Result<Input, ServiceError> {
        match event {
            Event::Rules { id, version } => Ok(Input::Rules {
                rules: self.get(&id).await?,
                id,
                version,
            }),
            event => Ok(Input::Event(event)),
        }
    }

    pub(crate) async fn get(&self, id: &str) -> Result<Arc<RuleSet>, ServiceError> {
        if let Some(rules) = self.compiled.get(id) {
            return Ok(rules);
        }
        let unreadable = |cause: String| ServiceError::RuleSet {
            id: id.to_owned(),
            cause,
        };
        let Some(body) = self.store.rule_set(id).await? else {
            return Err(unreadable("it is not in the store".into()));
        };
        // A large set takes long enough to hold up the tasks beside this one.
        let compiled = net::joined(tokio::task::spawn_blocking(move || compile(&body)).await);
        let rules = Arc::new(compiled.map_err(unreadable)?);
        self.compiled.insert(id.to_owned(), rules.clone());
        Ok(rules)
    }
}

fn compile(body: &str) -> Result<RuleSet, String> {
    let rules = serde_json::from_str(body).map_err(|cause| cause.to_string())?;
    RuleSet::new(rules).map_err(|cause| cause.to_string())
}
