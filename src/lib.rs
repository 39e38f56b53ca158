//! ctxwarden guards the files that coding agents paste into every prompt.

pub mod catalog;
pub mod detect;
pub mod writer;
