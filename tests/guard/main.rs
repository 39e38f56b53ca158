//! The guard as users meet it: the real binary, file events, SQLite and git.

#[path = "../common/mod.rs"]
mod common;

mod actors;
mod arrivals;
mod authors;
mod commands;
mod configuration;
mod copies;
mod coverage;
mod credentials;
mod decisions;
mod editors;
mod encodings;
mod generators;
mod git;
mod git_filter;
mod history;
mod holding;
mod lists;
mod loaded_text;
mod one_decision;
mod people;
mod placeholders;
mod putting_back;
mod reach;
mod references;
mod releases;
mod repository_formats;
mod results;
mod run_code;
mod settings;
mod undo;
mod writers;
