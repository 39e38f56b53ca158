//! The terminal review screen.
