//! The rule files as a running pipeline watches them.

use std::path::PathBuf;

use engine::{WrittenRules, file::FileError};

use super::ConfigFiles;

pub struct WatchedFiles {
    pub files: ConfigFiles,
    pub paths: Vec<PathBuf>,
    /// The running channels. A reload cannot add one.
    pub channels: Vec<String>,
    /// Whether the starter rules are in force.
    pub is_starter: bool,
}

impl rules::RuleFiles for WatchedFiles {
    fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    fn load(&mut self) -> Result<WrittenRules, FileError> {
        let loaded = match self.files.load_checking(|_| Some(self.channels.clone())) {
            Ok(loaded) => loaded,
            Err(error) => {
                self.watch_named_files();
                return Err(error);
            }
        };
        if loaded.is_starter
            && !self.is_starter
            && let Some(config) = &self.files.config
        {
            let problem = "it has no rules left. Restart to use the starter rules";
            return Err(FileError::new(config.display(), problem));
        }
        self.paths = loaded.files;
        self.is_starter = loaded.is_starter;
        Ok(loaded.rules)
    }
}

impl WatchedFiles {
    /// A fault may be in a file that has just been named, and mending it must be noticed.
    fn watch_named_files(&mut self) {
        let Ok(config) = self.files.config() else {
            return;
        };
        for path in config.rule_files {
            if !self.paths.contains(&path) {
                self.paths.push(path);
            }
        }
    }
}
