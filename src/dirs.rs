//! Where the user's home, configuration and state are, and the system policy.

use std::path::PathBuf;

use anyhow::{Context, Result};

#[derive(Clone, Debug)]
pub struct Dirs {
    pub home: PathBuf,
    pub config_file: PathBuf,
    pub policy_file: PathBuf,
    pub state: PathBuf,
}

impl Dirs {
    pub fn from_environment() -> Result<Self> {
        let base = directories::BaseDirs::new().context("there is no home folder; set HOME")?;
        let resolved = |path: &std::path::Path| {
            crate::disk::links::resolve(path).with_context(|| format!("cannot find {}", path.display()))
        };
        Ok(Self {
            home: resolved(base.home_dir())?,
            config_file: base.config_dir().join("ctxwarden/config.toml"),
            policy_file: crate::faults::system_folder()
                .unwrap_or("/".into())
                .join("etc/ctxwarden/policy.toml"),
            state: resolved(&base.state_dir().unwrap_or(base.data_local_dir()).join("ctxwarden"))?,
        })
    }

    /// Its modification time is when a daemon was last known to be running.
    pub fn alive_file(&self) -> PathBuf {
        self.state.join("daemon.alive")
    }
}
