//! Puts changed rule files in force while the pipeline runs.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use bus::Bus;
use engine::{WrittenRules, file::FileError};
use telemetry::METRICS;
use tokio::time::sleep;

use crate::RuleSetCache;

/// Looking beats a change notification here: it also follows an editor's rename and a swapped
/// symlink.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Wherever the rules are written.
pub trait RuleFiles: Send {
    /// The files to watch. A load can change them, and so can one that fails.
    fn paths(&self) -> &[PathBuf];

    fn load(&mut self) -> Result<WrittenRules, FileError>;
}

/// By file, when it was last changed and its size. One that cannot be read is left out.
type Stamps = BTreeMap<PathBuf, (SystemTime, u64)>;

pub struct RuleFileWatcher {
    files: Box<dyn RuleFiles>,
    /// How the files stood when they were last read.
    tried: Stamps,
}

impl RuleFileWatcher {
    /// The files are taken to hold the rules that are in force.
    pub fn new(files: Box<dyn RuleFiles>) -> Self {
        let tried = stamps(files.paths());
        Self { files, tried }
    }

    pub async fn run(mut self, rule_sets: RuleSetCache, bus: Arc<dyn Bus>) {
        let loaded_count = METRICS.rule_reloads.with_label_values(&["loaded"]);
        let refused_count = METRICS.rule_reloads.with_label_values(&["refused"]);
        let mut latest = self.tried.clone();
        loop {
            sleep(LOOK_EVERY).await;
            let paths = self.files.paths().to_vec();
            let before = std::mem::replace(&mut latest, stamps(&paths));
            // A file that is still being written may end in a rule that has yet to get its bounds.
            if latest != before || latest == self.tried {
                continue;
            }
            let loaded = tokio::task::block_in_place(|| self.files.load());
            if stamps(&paths) != latest {
                continue;
            }
            match loaded {
                Ok(rules) => {
                    if let Err(error) = rule_sets.publish(&*bus, &rules).await {
                        tracing::error!(
                            "could not put the new rules in force, and will try again: {error}"
                        );
                        continue;
                    }
                    loaded_count.inc();
                    let count = rules.texts.len();
                    let noun = if count == 1 { "rule" } else { "rules" };
                    tracing::info!(
                        "reloaded {count} {noun}. Changes to other settings need a restart"
                    );
                }
                Err(error) => {
                    refused_count.inc();
                    tracing::error!("keeping the old rules: {error}");
                }
            }
            // A file that has changed since the load must still count as changed.
            self.tried = stamps(self.files.paths());
            for (path, stamp) in &mut self.tried {
                *stamp = latest.get(path).copied().unwrap_or(*stamp);
            }
        }
    }
}

fn stamps(paths: &[PathBuf]) -> Stamps {
    let mut stamps = Stamps::new();
    for path in paths {
        if let Ok(about) = path.metadata()
            && let Ok(modified) = about.modified()
        {
            stamps.insert(path.clone(), (modified, about.len()));
        }
    }
    stamps
}
