//! Rule sets travel as an id on the log and a body in the store. This turns one into the other.

use std::{sync::Arc, time::Duration};

use bus::Bus;
use engine::RuleSet;
use market::{AlertKind, Envelope, Event, Proposal};
use moka::sync::Cache;
use store::Store;
use telemetry::METRICS;

use crate::ServiceError;

const IN_FORCE: &str = "rules:in_force";
const COMPARE_EVERY: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct RuleSetCache {
    store: Store,
    /// Every partition shares one compiled copy.
    compiled: Cache<String, Arc<RuleSet>>,
}

impl RuleSetCache {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            compiled: Cache::builder()
                .max_capacity(2)
                .eviction_policy(moka::policy::EvictionPolicy::lru())
                .build(),
        }
    }

    /// Puts a rule set in force, from this point of the log on.
    pub async fn publish(
        &self,
        bus: &(dyn Bus + 'static),
        rules: Arc<RuleSet>,
    ) -> Result<(), ServiceError> {
        let (id, body) = rules.stored();
        self.store.save_rule_set(&id, &body).await?;
        METRICS
            .inventory
            .with_label_values(&["rules"])
            .set(rules.rules().len() as i64);
        self.store.save_checkpoint(IN_FORCE, &id).await?;
        self.store
            .save_checkpoint(Proposal::WANTED, &rules.has(AlertKind::Proposal))
            .await?;
        self.compiled.insert(id.clone(), rules);
        self.compiled.run_pending_tasks();
        Ok(bus.publish([Envelope::new(Event::Rules { id })]).await?)
    }

    /// The set that was published last, by any replica.
    pub async fn in_force(&self) -> Result<Arc<RuleSet>, ServiceError> {
        match self.store.checkpoint::<String>(IN_FORCE).await? {
            Some(id) => self.get(&id).await,
            None => Ok(Arc::default()),
        }
    }

    /// Two replicas that publish at once can reach the partitions in different orders. This sends
    /// the winner again.
    pub async fn keep_agreed(&self, bus: &(dyn Bus + 'static)) -> Result<(), ServiceError> {
        let mut disputed = None;
        loop {
            tokio::time::sleep(COMPARE_EVERY).await;
            let (wanted, mut held) = (self.store.checkpoint::<String>(IN_FORCE).await?, Vec::new());
            for context in self.store.contexts().await? {
                held.push(context.rules);
            }
            let dispute = wanted
                .clone()
                .filter(|_| held.iter().any(|id| *id != wanted));
            // Seen once, it may only be on its way.
            if let Some(id) = std::mem::replace(&mut disputed, dispute.clone())
                .filter(|id| Some(id) == dispute.as_ref())
            {
                bus.publish([Envelope::new(Event::Rules { id })]).await?;
                disputed = None;
            }
        }
    }

    pub async fn get(&self, id: &str) -> Result<Arc<RuleSet>, ServiceError> {
        if let Some(rules) = self.compiled.get(id) {
            return Ok(rules);
        }
        let unreadable = |cause: &dyn std::fmt::Display| ServiceError::RuleSet {
            id: id.to_owned(),
            cause: cause.to_string(),
        };
        let body = self
            .store
            .rule_set(id)
            .await?
            .ok_or_else(|| unreadable(&"it is not in the store"))?;
        let compile = move || {
            let rules = serde_json::from_str(&body).map_err(|cause| cause.to_string())?;
            RuleSet::new(rules).map_err(|cause| cause.to_string())
        };
        // A large set takes long enough to hold up the tasks beside this one.
        let compiled = net::joined(tokio::task::spawn_blocking(compile).await);
        let rules = Arc::new(compiled.map_err(|cause| unreadable(&cause))?);
        self.compiled.insert(id.to_owned(), rules.clone());
        Ok(rules)
    }
}
