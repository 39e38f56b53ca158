//! Which paths are guarded, in which layer, for which agent.

use serde::{Deserialize, Serialize};

/// What a guarded file is for, which sets the bar for its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    Rules,
    Memory,
    Settings,
}
