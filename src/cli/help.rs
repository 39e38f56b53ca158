//! The list of commands in `--help`, grouped by task.

use clap::Command;

const GROUPS: [(&str, &[&str]); 7] = [
    ("Set up", &["setup", "run", "watch", "unwatch", "hooks", "service", "completions"]),
    ("See whether you are protected", &["status", "doctor", "sync"]),
    ("Decide on held and flagged text", &["review", "pending", "show", "approve", "reject"]),
    ("Make a change of your own", &["edit", "pause", "resume"]),
    ("Investigate and undo", &["log", "diff", "blame", "trace", "report", "restore", "rollback"]),
    ("Look after the journal", &["verify", "gc"]),
    ("Use in scripts and CI", &["scan", "judge", "exec", "hook"]),
];

/// Clap can give its commands only one heading, so the list is written here.
pub fn with_groups(command: Command) -> Command {
    let (heading, literal) = (command.get_styles().get_header(), command.get_styles().get_literal());
    let mut template = "{about-with-newline}\n{usage-heading} {usage}\n".to_owned();
    for (title, names) in GROUPS {
        template += &format!("\n{heading}{title}:{heading:#}\n");
        for one in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let about = one.get_about().map(ToString::to_string).unwrap_or_default();
            template += &format!("  {literal}{:<11}{literal:#}  {about}\n", one.get_name());
        }
    }
    template += &format!("\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    command.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        let command = crate::cli::Cli::command();
        let shown = command.get_subcommands().filter(|command| !command.is_hide_set());
        let mut shown: Vec<&str> = shown.map(Command::get_name).collect();
        let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|(_, names)| names.iter().copied()).collect();
        shown.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(shown, grouped);
    }
}
