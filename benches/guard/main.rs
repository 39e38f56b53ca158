//! The daemon's benchmarks, each beside its baseline. `docs/performance.md` has the method.
//!
//!     cargo bench --bench guard [NAME…]

#[path = "../../tests/common/mod.rs"]
mod common;

mod baseline;
mod disk;
mod files;
mod history;
mod latency;
mod measure;
mod replay;
mod trees;

const BENCHMARKS: [(&str, fn()); 13] = [
    ("judge", files::judge),
    ("skills", files::skills),
    ("disk", disk::run),
    ("tenfold", disk::tenfold),
    ("latency", latency::run),
    ("start", trees::start),
    ("idle", trees::idle),
    ("build", trees::build),
    ("history", history::run),
    ("growth", trees::growth),
    ("size", latency::by_file_size),
    ("replay", replay::edits),
    ("week", replay::week),
];

fn main() {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, benchmark) in BENCHMARKS {
        if chosen.is_empty() || chosen.iter().any(|wanted| wanted == name) {
            println!("\n== {name}");
            benchmark();
        }
    }
}
