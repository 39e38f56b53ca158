//! Purges a credential.
