//! Passages to findings.
