//! The service under a real systemd user manager, popups under dunst, and the packages.
//! `.ci/desktop` installs what they need and runs them.
#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;

mod packages;
mod popups;
mod session;
mod systemd;
