//! Drops old versions.
