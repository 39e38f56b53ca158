//! The HTML incident report.
