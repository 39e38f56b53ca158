//! The gates inside the agents.
