//! What the agents' hooks announce.
