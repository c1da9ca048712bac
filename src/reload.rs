//! Puts changed rule files in force while the pipeline runs.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use bus::Bus;
use engine::file::FileError;
use rules::RuleSetCache;
use telemetry::METRICS;

use crate::{
    config::{ConfigFiles, Loaded},
    terminal::count,
};

/// Looking beats a change notification here: it also follows an editor's rename and a swapped
/// symlink.
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub struct Reloader {
    pub sources: ConfigFiles,
    pub files: Vec<PathBuf>,
    /// The running channels. A reload cannot add one.
    pub channels: Vec<String>,
    pub is_starter: bool,
}

pub type Stamps = Vec<Option<(SystemTime, u64)>>;

impl Reloader {
    pub fn stamps(&self) -> Stamps {
        self.files
            .iter()
            .map(|path| {
                path.metadata()
                    .and_then(|file| Ok((file.modified()?, file.len())))
                    .ok()
            })
            .collect()
    }

    /// `tried` is how the files stood when they were last read.
    pub async fn run(mut self, mut tried: Stamps, library: RuleSetCache, bus: Arc<dyn Bus>) {
        let [loaded_count, refused_count] =
            ["loaded", "refused"].map(|outcome| METRICS.rule_reloads.with_label_values(&[outcome]));
        let mut before = tried.clone();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let stamps = self.stamps();
            // A file that is still being written may end in a rule that has yet to get its bounds.
            if std::mem::replace(&mut before, stamps.clone()) != stamps || stamps == tried {
                continue;
            }
            let loaded = tokio::task::block_in_place(|| self.load());
            if self.stamps() != stamps {
                continue;
            }
            match loaded {
                Ok(Loaded {
                    rules,
                    files,
                    is_starter,
                    ..
                }) => {
                    let number = rules.rules().len();
                    if let Err(error) = library.publish(&*bus, Arc::new(rules)).await {
                        tracing::error!(
                            "could not put the new rules in force, and will try again: {error}"
                        );
                        continue;
                    }
                    (self.files, self.is_starter) = (files, is_starter);
                    loaded_count.inc();
                    tracing::info!(
                        "reloaded {}. Changes to other settings need a restart",
                        count(number, "rule")
                    );
                }
                Err(error) => {
                    // The fault may be in a file that has just been named, and mending it must be
                    // noticed.
                    let named = self
                        .sources
                        .config()
                        .map(|config| config.rule_files)
                        .unwrap_or_default();
                    self.files.extend(
                        named
                            .into_iter()
                            .filter(|path| !self.files.contains(path))
                            .collect::<Vec<_>>(),
                    );
                    refused_count.inc();
                    tracing::error!("keeping the old rules: {error}");
                }
            }
            tried = stamps
                .iter()
                .copied()
                .chain(self.stamps().into_iter().skip(stamps.len()))
                .collect();
        }
    }

    fn load(&self) -> Result<Loaded, FileError> {
        let loaded = self
            .sources
            .load_checking(|_| Some(self.channels.clone()))?;
        match (&self.sources.config, loaded.is_starter && !self.is_starter) {
            (Some(config), true) => Err(FileError::new(
                config.display(),
                "it has no rules left. Restart to use the starter rules",
            )),
            _ => Ok(loaded),
        }
    }
}
