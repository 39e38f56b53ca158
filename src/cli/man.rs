//! `man`: one man page for all commands, made from their definitions.

use anyhow::Result;
use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, italic, roman};

use super::output;

pub fn run(command: Command) -> Result<()> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let (man, mut page) = (Man::new(command.clone()), Vec::new());
    let sections = [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_options_section,
    ];
    sections.iter().try_for_each(|section| section(&man, &mut page))?;

    let mut roff = Roff::new();
    roff.control("SH", ["COMMANDS"]);
    describe_subcommands(&command, &mut roff);
    roff.control("SH", ["EXIT STATUS"])
        .text([roman("0 fine, 1 findings or a failed check, 2 could not do it.")]);
    roff.control("SH", ["FILES"]);
    for (path, purpose) in [
        ("~/.config/ctxwarden/config.toml", "The configuration; none is needed."),
        ("~/.local/state/ctxwarden/", "The journal, with all held text."),
    ] {
        roff.control("TP", []).text([italic(path)]).text([roman(purpose)]);
    }
    roff.to_writer(&mut page)?;
    output::say(String::from_utf8_lossy(&page).trim_end())
}

fn describe_subcommands(parent: &Command, roff: &mut Roff) {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        if command.has_subcommands() {
            describe_subcommands(command, roff);
            continue;
        }
        let usage = command.clone().render_usage().to_string();
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        roff.control("TP", []).text([bold(usage.trim_start_matches("Usage: "))]).text([roman(about)]);
        roff.control("RS", []);
        for argument in command.get_arguments() {
            let is_own = !argument.is_global_set() && !argument.is_hide_set() && argument.get_id() != "help";
            if let Some(help) = argument.get_help().filter(|_| is_own) {
                roff.control("TP", []).text([italic(argument.to_string())]).text([roman(help.to_string())]);
            }
        }
        roff.control("RE", []);
    }
}
