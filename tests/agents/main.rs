//! The four real agents, against a mock model on loopback. `.ci/agents` installs them and runs this.

#[path = "../common/mod.rs"]
mod common;

mod every_agent;
mod omp;
mod real;
