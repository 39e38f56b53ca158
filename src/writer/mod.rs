//! Who made a change.
