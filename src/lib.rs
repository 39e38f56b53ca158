//! ctxwarden guards the files that coding agents paste into every prompt.
//!
//! The product is the `ctxwarden` command; this library has no public API, and its hidden items
//! are only for the benchmarks. `docs/architecture.md` describes the modules, which
//! are listed here so that each imports only from those above it.

mod faults;
mod model;
mod system;

#[doc(hidden)]
pub mod catalog;

mod change;
mod hook_install;

#[doc(hidden)]
pub mod detect;

mod settings;

mod writer;

mod policy;

mod config;
mod inert;
mod words;

mod journal;

mod disk;

mod dirs;
mod watch;

mod guard;

mod alert;
mod service;

mod agents;
mod daemon;
mod report;
mod review;

mod cli;

#[doc(hidden)]
pub use cli::main;
