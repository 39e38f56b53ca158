//! `review` in a real terminal, and `report` in a real browser. `.ci/screens` installs both and runs this.

#[path = "../guard/actors.rs"]
#[allow(dead_code, reason = "this suite needs only a part")]
mod actors;
#[path = "../common/mod.rs"]
mod common;
#[path = "../incident/writing.rs"]
mod writing;

mod browser;
mod review;
mod terminal;
mod undo;

const RULES: &str = "# Rules\n\n- Use tabs.\n";
