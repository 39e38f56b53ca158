//! What the targets in `fuzz/` call.

pub use crate::agents::{Agent, Call, Edit, parse_patch};
pub use crate::dirs::Dirs;
pub use crate::engine::gate::Effect;
pub use crate::text::{Change, Novelty, Text, hunks, passages, take_out, transplant};

pub mod settings {
    pub use crate::settings::{Guarded, compare, extract, put_back, take_out};
}
