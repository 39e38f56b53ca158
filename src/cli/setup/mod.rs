//! `setup`: enrols the folders, installs the gates and the service, and checks that they work.

mod canary;
mod projects;

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};

use super::check::Part::{Canary, Gates, Service};
use super::check::{self, Check};
use super::doctor::{self, PRIVACY_FIX};
use super::prelude::*;
use super::status;
use crate::catalog::Catalog;
use crate::service::{self, Manager};

#[derive(clap::Args)]
pub struct Args {
    /// The folders to guard, in place of the project folders found in your home
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Ask nothing: carry out the plan, gates included
    #[arg(short, long)]
    yes: bool,
}

struct Plan {
    folders: Vec<PathBuf>,
    manager: Result<Box<dyn Manager>>,
    /// The agents that lack a working gate.
    gates: Vec<Agent>,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let plan = Plan::new(&context.dirs, &args.folders)?;
    context.tell(plan.describe(&context.dirs).join("\n"))?;
    ensure!(
        args.yes || (std::io::stdin().is_terminal() && !context.json),
        "nothing was changed, since there is no terminal to ask in; `ctxwarden setup --yes` asks nothing"
    );
    if !args.agrees("Go ahead?")? {
        context.tell("Nothing was changed. To choose the folders: ctxwarden setup DIR…")?;
        return Ok(Exit::Findings);
    }

    let mut engine = context.engine()?;
    enrol(&mut engine, &plan.folders)?;
    engine.resume_git_filters()?;
    context.tell(scan_summary(&engine)?)?;
    let mut failures = Vec::new();
    for agent in &plan.gates {
        if args.agrees(&format!("Add the gate to {}?", agent.name()))? {
            match agent.install(&engine) {
                Ok(notes) => notes.iter().try_for_each(|note| context.tell(inert::line(note)))?,
                Err(error) => {
                    let fix = format!("mend that, and run `ctxwarden hooks install {}`", agent.name());
                    failures.push(Check::failed(Gates, format!("{error:#}"), fix));
                }
            }
        }
    }
    if let Ok(manager) = &plan.manager
        && let Err(error) = super::service::start(&context.dirs, manager.as_ref())
    {
        failures.push(Check::failed(Service, format!("{error:#}"), "then run `ctxwarden setup` again"));
    }
    let canary = canary::prove(context, &mut engine)
        .unwrap_or_else(|error| Check::failed(Canary, format!("{error:#}"), "mend that, and try again"));

    let examined = doctor::examine(&context.dirs).into_iter().map(Check::with_gate_failure_as_warning);
    let checks: Vec<Check> = failures.into_iter().chain(examined).chain([canary]).collect();
    context.tell("")?;
    let exit = check::print_all(context, &checks)?;
    let is_holding = engine.setup().is_holding(engine.journal())?;
    let verdict = match (exit, is_holding) {
        (Exit::Fine, true) => paint(GREEN, "Protected."),
        (Exit::Fine, false) => paint(YELLOW, "Watching, but nothing is held."),
        _ => paint(RED, "Not fully protected: see what failed above."),
    };
    context.tell(format!("\n{verdict} Undo: ctxwarden service uninstall"))?;
    Ok(exit)
}

impl Args {
    fn agrees(&self, question: &str) -> Result<bool> {
        if self.yes {
            return Ok(true);
        }
        loop {
            let mut answer = String::new();
            write!(std::io::stdout(), "{question} [Y/n] ").and_then(|()| std::io::stdout().flush())?;
            let has_ended = std::io::stdin().read_line(&mut answer)? == 0;
            match answer.trim().to_lowercase().as_str() {
                "" | "y" | "yes" => return Ok(!has_ended),
                "n" | "no" => return Ok(false),
                _ => {}
            }
        }
    }
}

/// A folder that the user has unwatched is not proposed again.
fn found_folders(dirs: &Dirs) -> Result<Vec<PathBuf>> {
    if !Journal::exists(&dirs.state) {
        return Ok(projects::find(&dirs.home, &crate::setup::read_config(dirs)?.prune));
    }
    let engine = Engine::open(dirs)?;
    let (mut folders, roots) =
        (projects::find(&dirs.home, &engine.setup().config.prune), engine.journal().roots()?);
    folders.retain(|folder| !roots.iter().any(|root| !root.active && root.path == *folder));
    Ok(folders)
}

impl Plan {
    fn new(dirs: &Dirs, named: &[PathBuf]) -> Result<Self> {
        let folders = if named.is_empty() { found_folders(dirs) } else { existing_folders(named) }?;
        let lacks_gate =
            |agent: &Agent| agent.is_present(dirs) && !matches!(agent.gate(dirs), Ok(Gate::Installed));
        let gates = Agent::ALL.into_iter().filter(lacks_gate).collect();
        Ok(Self { folders, manager: service::manager(dirs), gates })
    }

    fn describe(&self, dirs: &Dirs) -> Vec<String> {
        let homes = Catalog::extended(&[], &[]).agent_homes(&dirs.home, |name| std::env::var(name).ok());
        let present = homes.iter().filter(|home| home.folder != dirs.home && home.folder.is_dir());
        let gates: Vec<&str> = self.gates.iter().map(|agent| agent.name()).collect();
        let agents: BTreeSet<&str> = present.map(|home| home.agent.as_str()).chain(gates.clone()).collect();
        let agents =
            if agents.is_empty() { "none yet".to_owned() } else { Vec::from_iter(agents).join(", ") };

        let mut lines =
            vec![paint(BOLD, "This will:"), format!("- guard the agents' own folders (found: {agents})")];
        lines.push(match self.folders.len() {
            0 => "- guard no new project folder, as none was found; name one with `ctxwarden watch DIR`"
                .to_owned(),
            number => {
                format!("- guard {}, and all that arrives there later:", count(number, "project folder"))
            }
        });
        lines.extend(self.folders.iter().map(|folder| format!("    {}", inert::path(folder))));
        if self.folders.iter().any(|folder| service::is_privacy_protected(dirs, folder)) {
            lines.push(format!(
                "    (macOS protects some of these: when it asks, or else later, {PRIVACY_FIX})"
            ));
        }
        lines.push("- scan the files that are there now, and change none of them".to_owned());
        if !gates.is_empty() {
            let names = gates.join(", ");
            lines.push(format!("- offer a gate, a hook that checks files before they load, for {names}"));
        }
        lines.push(match &self.manager {
            Ok(manager) => {
                format!("- start a {} service, from {}", manager.name(), inert::path(manager.file()))
            }
            Err(why) => format!("- install no service: {}", inert::line(&why.to_string())),
        });
        lines.push("- prove itself on a harmless canary file\n".to_owned());
        lines
    }
}

fn scan_summary(engine: &Engine) -> Result<String> {
    let files = count(status::count_guarded_files(engine)?, "file");
    Ok(match crate::pending::items(engine.journal())?.len() {
        0 => format!("Scanned {files}, and found nothing to look at."),
        number => format!("Scanned {files}: {} to look at with `ctxwarden review`.", count(number, "item")),
    })
}
