//! The gates, driven through the real binary with each agent's payloads.

#[path = "../common/mod.rs"]
mod common;

mod agent;
mod catalog;
mod failure;
mod install;
mod load;
mod memory_store;
mod omp;
mod packaging;
mod skills;
mod sources;
mod spellings;
mod status;
mod switches;
mod transcripts;
mod write;
