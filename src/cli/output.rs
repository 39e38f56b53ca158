//! Writes to the terminal. Callers pass untrusted text through `inert` first.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;

/// How often progress is redrawn.
pub const TICK: Duration = Duration::from_millis(200);

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Colour is dropped unless a terminal is reading.
pub fn say(line: impl Display) -> Result<()> {
    Ok(writeln!(anstream::stdout().lock(), "{line}")?)
}

pub fn warn(line: &str) {
    let _ = writeln!(anstream::stderr().lock(), "{line}");
}

/// JSON allows some characters raw that can steer a terminal; those are escaped too.
pub fn json(value: &Value) -> Result<()> {
    let mut line = String::new();
    for character in value.to_string().chars() {
        if crate::inert::is_invisible(character) {
            line.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            line.push(character);
        }
    }
    // One write for the whole line, so that a kill cannot leave half of it in a file.
    Ok(io::stdout().lock().write_all((line + "\n").as_bytes())?)
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Runs `work` with a progress bar for the files that it checks.
pub fn with_progress<T>(work: impl FnOnce(&dyn Fn(usize, usize)) -> T) -> T {
    with_bar("checking {pos} of {len} files {wide_bar}", work)
}

/// Runs `work`, whose length is not known, under a line that says what it does and for how long.
pub fn with_spinner<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    let bar = bar(&format!("{{spinner}} {doing} ({{elapsed}})"));
    bar.enable_steady_tick(TICK);
    let result = work();
    bar.finish_and_clear();
    result
}

/// A bar is drawn on standard error, and only if that is a terminal.
fn bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::no_length().with_style(style)
}

/// `work` reports how much is done, and how much there is.
pub fn with_bar<T>(template: &str, work: impl FnOnce(&dyn Fn(usize, usize)) -> T) -> T {
    let bar = bar(template);
    let result = work(&|done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    });
    bar.finish_and_clear();
    result
}
