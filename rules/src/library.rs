//! Rule sets travel as an id on the log and a body in the store. This turns one into the other.

use std::sync::Arc;

use bus::Bus;
use market::{Envelope, Event};
use moka::sync::Cache;
use store::Store;
use telemetry::METRICS;
use tokio::sync::watch;

use crate::{RuleSet, ServiceError};

#[derive(Clone)]
pub struct Library {
    store: Store,
    /// Every partition shares one compiled copy.
    compiled: Cache<String, Arc<RuleSet>>,
    published: watch::Sender<Arc<RuleSet>>,
}

impl Library {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            published: watch::Sender::default(),
            compiled: Cache::builder().max_capacity(2).eviction_policy(moka::policy::EvictionPolicy::lru()).build(),
        }
    }

    /// Puts a rule set in force, from this point of the log on.
    pub async fn publish(&self, bus: &(dyn Bus + 'static), rules: Arc<RuleSet>) -> Result<(), ServiceError> {
        let (id, body) = rules.stored();
        self.store.save_rule_set(&id, &body).await?;
        METRICS.inventory.with_label_values(&["rules"]).set(rules.rules().len() as i64);
        self.compiled.insert(id.clone(), rules.clone());
        self.published.send_replace(rules);
        self.compiled.run_pending_tasks();
        Ok(bus.publish([Envelope::new(Event::Rules { id })]).await?)
    }

    /// The set that this process last put in force.
    pub fn current(&self) -> Arc<RuleSet> {
        self.published.borrow().clone()
    }

    pub(crate) async fn get(&self, id: &str) -> Result<Arc<RuleSet>, ServiceError> {
        if let Some(rules) = self.compiled.get(id) {
            return Ok(rules);
        }
        let unreadable =
            |cause: &dyn std::fmt::Display| ServiceError::RuleSet { id: id.to_owned(), cause: cause.to_string() };
        let body = self.store.rule_set(id).await?.ok_or_else(|| unreadable(&"it is not in the store"))?;
        let rules = serde_json::from_str(&body).map_err(|cause| unreadable(&cause))?;
        let rules = Arc::new(RuleSet::new(rules).map_err(|cause| unreadable(&cause))?);
        self.compiled.insert(id.to_owned(), rules.clone());
        Ok(rules)
    }
}
