//! What the operating system tells an ordinary user about processes.
//!
//! Any process may end between two calls, so every answer may be missing.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::*;

#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "macos")]
pub use macos::*;

/// Tells a process from a later one with the same PID.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    pub pid: u32,
    /// When it started, in the milliseconds of [`clock`].
    pub born: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Status {
    pub id: Identity,
    pub parent: u32,
    pub name: String,
    /// Changes when the process runs another program.
    pub image: u64,
    pub running: bool,
    pub ended: bool,
    pub terminal: bool,
}

/// What a process was started with.
#[derive(Default)]
pub struct Launch {
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
}

fn wanted_variable(entry: &[u8], wanted: fn(&str) -> bool) -> Option<(String, String)> {
    let (name, value) = entry.split_at(memchr::memchr(b'=', entry)?);
    let name = str::from_utf8(name).ok().filter(|name| wanted(name))?;
    let value = String::from_utf8_lossy(&value[1..]);
    (!value.is_empty()).then(|| (name.to_owned(), value.into_owned()))
}
