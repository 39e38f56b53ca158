//! Finds out who made a change, from the processes and from git.

mod caller;
mod evidence;
pub mod git;
mod lineage;
mod observation;
mod os;
mod own_script;
mod program;
mod small_file;
mod table;
#[cfg(test)]
mod tests;
mod witness;

pub use caller::{agent_start, caller, may_be_editor_terminal};
pub use witness::Witness;
