//! The socket through which commands reach a running daemon: one word in, one line of JSON out.
//! Nothing here decides or weakens anything.

use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

use super::scanner::Task;
use super::shared::Shared;
use crate::dirs::Dirs;
use crate::journal::Gap;

const SOCKET: &str = "daemon.sock";
const STATUS_WAIT: Duration = Duration::from_secs(5);
const SYNC_WAIT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    Status,
    Sync,
    /// Read the folders and configuration again, then sync.
    Reload,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    pub ready: bool,
    pub pid: u32,
    pub version: String,
    /// How many changed files, and folders that are still to be searched, await a check.
    pub backlog: usize,
    pub gaps: Vec<Gap>,
    /// Changes that could not be handled, and are being tried again.
    pub failures: Vec<Gap>,
    pub polled: Vec<String>,
}

/// A socket's address has about 100 bytes, so on Linux a deep folder is named by its descriptor.
fn with_address<T>(dirs: &Dirs, action: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(&dirs.state)?;
    let short = PathBuf::from(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&folder)));
    action(&if cfg!(target_os = "linux") && short.exists() { short } else { dirs.state.clone() }.join(SOCKET))
}

/// `None` if no daemon is running.
pub fn ask(dirs: &Dirs, request: Request) -> Result<Option<Health>> {
    let Ok(mut stream) = with_address(dirs, |address| std::os::unix::net::UnixStream::connect(address))
    else {
        return Ok(None);
    };
    stream.set_read_timeout(Some(if request == Request::Status { STATUS_WAIT } else { SYNC_WAIT }))?;
    let mut reply = String::new();
    let exchange = writeln!(stream, "{}", serde_json::to_string(&request)?)
        .and_then(|()| io::BufReader::new(&stream).read_line(&mut reply));
    match exchange {
        Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {
            Err(error).context("the daemon does not answer; restart it")
        }
        // The daemon stopped before it answered.
        Err(_) | Ok(0) => Ok(None),
        Ok(_) => {
            Ok(Some(serde_json::from_str(&reply).context("the daemon's answer makes no sense; restart it")?))
        }
    }
}

pub(super) fn listen(dirs: &Dirs) -> Result<UnixListener> {
    close(dirs);
    with_address(dirs, |address| UnixListener::bind(address))
        .with_context(|| format!("cannot make a socket in {}", dirs.state.display()))
}

pub(super) fn close(dirs: &Dirs) {
    let _ = fs::remove_file(dirs.state.join(SOCKET));
}

pub(super) async fn answer(mut stream: UnixStream, shared: Arc<Shared>) -> Result<()> {
    let mut line = String::new();
    BufReader::new((&mut stream).take(64)).read_line(&mut line).await?;
    let request: Request = serde_json::from_str(&line)?;
    // A hook may have left an alert.
    shared.dispatcher.wake();
    if request == Request::Reload {
        shared.ask(Task::Reload);
    }
    if request != Request::Status {
        let shared = shared.clone();
        tokio::task::spawn_blocking(move || shared.sync()).await?;
    }
    Ok(stream.write_all(format!("{}\n", serde_json::to_string(&shared.health())?).as_bytes()).await?)
}
