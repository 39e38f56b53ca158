//! `blame`: shows when each line of a file came, and from whom.

use unicode_width::UnicodeWidthStr;

use super::prelude::*;

pub fn run(context: &Context, path: &Path) -> Result<()> {
    let engine = context.engine()?;
    let mut lines = engine.blame(path)?;
    engine.name_commits(path, &mut lines);
    let whole = lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n");
    let who = |entry: &Entry| match (entry.action, &entry.writer.commit) {
        (Action::Enrolled, None) => "there at enrolment".to_owned(),
        _ => inert::excerpt(&entry.writer.to_string(), 80),
    };
    let entries = lines.iter().filter_map(|line| line.entry.as_ref());
    let width = entries.map(|entry| who(entry).width()).max().unwrap_or(0);
    let masked = mask_credentials(&whole);
    let mut masked = masked.split('\n');
    for (at, (line, shown)) in lines.iter().zip(inert::lines(&whole)).enumerate() {
        let entry = line.entry.as_ref();
        let origins = entry.map_or(&[][..], |entry| &entry.detail.origins);
        if context.json {
            output::json(&json!({
                "line": at + 1,
                "untrusted_text": masked.next().unwrap_or_default(),
                "entry": entry.map(|entry| entry.id),
                "time": entry.map(|entry| entry.time),
                "action": entry.map(|entry| entry.action),
                "writer": entry.map(|entry| inert::masked_writer(&entry.writer)),
                "origins": inert::origins_json(origins),
                "reviewed": line.reviewed,
            }))?;
            continue;
        }
        let (id, time, writer) =
            entry.map(|entry| (entry.id.to_string(), local_time(entry.time), who(entry))).unwrap_or_default();
        let arrival = format!("{id:>5} {time:<19} {writer}{}", " ".repeat(width - writer.width()));
        let review = if line.reviewed { paint(GREEN, "reviewed") } else { " ".repeat(8) };
        say(format!("{} {review} {:>4} │ {shown}", paint(DIM, arrival), at + 1))?;
        for origin in origins {
            say(format!("{:6}{}", "", paint(CYAN, format!("└ {}", inert::line(&origin.to_string())))))?;
        }
    }
    Ok(())
}
