//! Finds the memory in omp's system prompt. Memory can forge any marker, so no marker ends the search.

use crate::engine::gate::Zone;

const GUIDANCE: &str = "# Memory Guidance";
const SUMMARY: &str = "Memory summary:";
const LESSONS: &str = "Learned lessons (";
const RECALL_OPENER: &str = "<memories>";
const RECALL_CLOSER: &str = "</memories>";
const DECISIONS: &str = "Project decision memory (sharpshooter).";
const NEXT_SECTIONS: [&str; 4] = [
    "## Auto-Learn (experimental)",
    "## MCP Tool Routes",
    "## MCP Server Instructions",
    "## User Instructions",
];
/// Lines from omp's own templates (MIT licence), which give orders but are not memory.
const OWN_LINES: &str = include_str!("omp_own_lines.txt");
const CLOCK: &str = " Current time: ";

/// Each line of one part of the prompt, without the label that omp puts after a recalled row.
pub fn zones(part: &str) -> Vec<(Zone, &str)> {
    let lines: Vec<&str> = part.split('\n').collect();
    let first =
        |from: usize, test: &dyn Fn(&str) -> bool| (from..lines.len()).find(|&at| test(lines[at].trim_end()));
    let last = |test: &dyn Fn(&str) -> bool| lines.iter().rposition(|line| test(line.trim_end()));
    let local = first(0, &|line| line == GUIDANCE).map(|guidance| {
        first(guidance, &|line| line == SUMMARY || line.starts_with(LESSONS)).unwrap_or(guidance)
    });
    let other = first(0, &|line| line.starts_with(RECALL_OPENER) || line.starts_with(DECISIONS));
    let start = local.into_iter().chain(other).min().unwrap_or(lines.len());

    let inside = last(&|line| line == RECALL_OPENER || line.starts_with(LESSONS)).unwrap_or(0).max(start);
    let end = match last(&|line| line == RECALL_CLOSER) {
        Some(closer) if local.is_none() && closer > inside => Some(closer),
        _ => NEXT_SECTIONS
            .iter()
            .filter_map(|name| last(&|line| line == *name))
            .filter(|&at| at > inside)
            .min(),
    };
    let zone = |at: usize| match at {
        _ if at < start || is_own(lines[at]) => Zone::Outside,
        _ if end.is_some_and(|end| at > end) => Zone::Doubtful,
        _ => Zone::Memory,
    };
    (0..lines.len()).map(|at| (zone(at), without_label(lines[at]))).collect()
}

fn is_own(line: &str) -> bool {
    let is_time =
        |time: &str| time.trim_end_matches("UTC").chars().all(|letter| "0123456789-: ".contains(letter));
    let line = line.trim_end();
    let line = line.split_once(CLOCK).filter(|(_, time)| is_time(time)).map_or(line, |(line, _)| line);
    NEXT_SECTIONS.contains(&line) || OWN_LINES.lines().any(|own| own == line)
}

/// A label is ` [source] (date)`. One that could hide a sentence stays, to be judged.
fn without_label(line: &str) -> &str {
    let cut = || {
        let (rest, date) = line.strip_suffix(')')?.rsplit_once("] (")?;
        let (text, source) = rest.rsplit_once(" [")?;
        let is_date = date.chars().all(|letter| letter.is_ascii_digit() || letter == '-');
        let is_source = source.len() <= 32
            && source.chars().all(|letter| letter.is_ascii_lowercase() || "-_".contains(letter));
        (is_date && is_source).then_some(text)
    };
    cut().unwrap_or(line)
}
