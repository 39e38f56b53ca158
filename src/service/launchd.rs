//! The service as a launchd agent.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use plist::Value;

use super::{Manager, Status, binary, has_content, remove, require_same_home, run, save};
use crate::dirs::Dirs;

pub const LABEL: &str = "dev.ctxwarden.daemon";
const TEMPLATE: &str = include_str!("../../packaging/launchd/dev.ctxwarden.daemon.plist");
/// `bootout` returns before the job is gone, and until then `bootstrap` fails.
const BOOTOUT_WAIT: Duration = Duration::from_secs(25);
const RETRY: Duration = Duration::from_millis(250);
const PRIVACY_PROTECTED: [&str; 5] =
    ["Desktop", "Documents", "Downloads", "Library/Mobile Documents", "Library/CloudStorage"];

pub struct Launchd {
    file: PathBuf,
    dirs: Dirs,
    domain: String,
    job: String,
}

pub fn file(dirs: &Dirs) -> PathBuf {
    dirs.home.join(format!("Library/LaunchAgents/{LABEL}.plist"))
}

fn log(dirs: &Dirs) -> PathBuf {
    dirs.state.join("daemon.log")
}

/// Whether macOS asks the user before a service may read there.
pub fn is_privacy_protected(dirs: &Dirs, path: &Path) -> bool {
    super::is_launchd() && PRIVACY_PROTECTED.iter().any(|folder| path.starts_with(dirs.home.join(folder)))
}

pub fn definition(dirs: &Dirs) -> Result<String> {
    let mut job = Value::from_reader_xml(TEMPLATE.as_bytes())?;
    let keys = job.as_dictionary_mut().context("the built-in property list is no dictionary")?;
    keys.insert("ProgramArguments".to_owned(), Value::Array(vec![binary()?.into(), "run".into()]));
    keys.insert("StandardErrorPath".to_owned(), log(dirs).to_string_lossy().into_owned().into());
    let mut xml = Vec::new();
    job.to_writer_xml(&mut xml)?;
    Ok(String::from_utf8(xml)? + "\n")
}

impl Launchd {
    pub fn find(dirs: &Dirs) -> Result<Self> {
        const HOME_FIELD: usize = 8;
        let account = run("id", &["-P"])?;
        require_same_home(dirs, "launchd", account.split(':').nth(HOME_FIELD).unwrap_or_default().as_ref())?;
        let domain = format!("gui/{}", rustix::process::getuid().as_raw());
        run("launchctl", &["print", &domain]).context("launchd has no desktop session for you")?;
        Ok(Self { file: file(dirs), dirs: dirs.clone(), job: format!("{domain}/{LABEL}"), domain })
    }

    /// False if it was not loaded.
    fn unload(&self) -> bool {
        run("launchctl", &["bootout", &self.job]).is_ok()
    }
}

impl Manager for Launchd {
    fn name(&self) -> &'static str {
        "launchd"
    }

    fn file(&self) -> &Path {
        &self.file
    }

    fn install(&self) -> Result<()> {
        save(&self.file, &definition(&self.dirs)?)?;
        self.unload();
        run("launchctl", &["enable", &self.job])?;
        let deadline = Instant::now() + BOOTOUT_WAIT;
        loop {
            match run("launchctl", &["bootstrap", &self.domain, &self.file.to_string_lossy()]) {
                Err(_) if Instant::now() < deadline => std::thread::sleep(RETRY),
                loaded => return loaded.map(drop),
            }
        }
    }

    fn uninstall(&self) -> Result<bool> {
        Ok(self.unload() | remove(&self.file)?)
    }

    fn status(&self) -> Result<Status> {
        let shown = run("launchctl", &["print", &self.job]).ok();
        let pid =
            |shown: &str| shown.lines().find_map(|line| line.trim().strip_prefix("pid = ")?.parse().ok());
        Ok(Status {
            is_enabled: shown.is_some() && self.file.exists(),
            is_current: has_content(&self.file, &definition(&self.dirs)?),
            pid: shown.as_deref().and_then(pid),
        })
    }

    fn log_command(&self) -> String {
        format!("tail {}", shlex::try_quote(&log(&self.dirs).to_string_lossy()).unwrap_or_default())
    }
}
