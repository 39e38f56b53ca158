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

mod every_agent;
mod omp;
mod origin;
mod packs;
#[cfg(target_os = "linux")]
mod popups;
mod real;
