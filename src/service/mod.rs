//! Running under a service manager.

pub mod lifecycle;
