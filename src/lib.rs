//! ctxwarden guards the files that coding agents paste into every prompt.
//!
//! The product is the `ctxwarden` command; this library has no public API, and its hidden items
//! are only for benchmarks and fuzzing. `docs/architecture.md` describes the modules. Each imports only from those
//! listed above it, which `tests/structure.rs` checks.

mod faults;
mod words;

mod limits;
mod system;
mod text;

mod model;

#[doc(hidden)]
pub mod catalog;

#[doc(hidden)]
pub mod detect;
mod disk;
mod hook_install;

mod config;
mod dirs;
mod inert;
mod policy;
mod settings;
mod transcript;
mod watch;
mod writer;

mod approvals;
mod journal;

mod ocsf;
mod pending;
mod trace;

mod alert;
mod report;
mod review;
mod setup;

mod store;

mod evidence;

mod engine;

mod agents;
mod save;
mod service;

mod daemon;

mod cli;

#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;

#[doc(hidden)]
pub use cli::main;
