//! The four real agents, against a mock model on loopback, and real skill packs.
//! `.ci/agents` installs them and runs this.

#[path = "../common/mod.rs"]
mod common;

macro_rules! for_each_agent {
    ($($test:ident),*) => {$(
        mod $test {
            for_each_agent!($test: omp claude codex gemini);
        }
    )*};
    ($test:ident: $($agent:ident)*) => {$(
        #[test]
        #[ignore = "needs real agents"]
        fn $agent() {
            super::$test(stringify!($agent));
        }
    )*};
}

mod coverage;
mod every_agent;
mod markers;
mod omp;
mod origin;
mod packs;
mod plugin;
#[cfg(target_os = "linux")]
mod popups;
#[cfg(target_os = "linux")]
mod quiet;
mod real;
mod skills;
mod spellings;
mod strace;
mod switches;
