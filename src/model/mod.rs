//! The types that the other modules share.

/// What a person decides about an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Approve { everywhere: bool },
    Reject,
}
