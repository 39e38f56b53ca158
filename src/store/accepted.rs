//! What a guarded thing has now, for rules that came after its text was accepted.

use super::text::passages_of;
use super::{Plan, Result, Site, Store, mnemopi, settings, text};
use crate::catalog::Format;
use crate::policy::{Ruling, Unit};
use crate::text::{Change, Cut, Text};

pub fn units(site: &Site<'_>) -> Result<Vec<Unit>> {
    let content = site.journal.accepted(&site.target.path)?;
    let change = Change::between(b"", &content);
    Ok(match site.target.format {
        Format::Text | Format::Code => passages_of(&change),
        Format::Keys => settings::Settings.units(&change),
        Format::Mnemopi => mnemopi::accepted_units(site)?,
    })
}

/// Plans to raise rulings on those units, and to take out the held ones. Only passages can come several at a time.
pub fn take_out(site: &Site<'_>, mut rulings: Vec<Ruling>) -> Result<Plan> {
    match site.target.format {
        Format::Mnemopi => mnemopi::hide_held(site, rulings),
        Format::Keys => settings::take_out_accepted(site, rulings),
        Format::Text | Format::Code => {
            for ruling in &mut rulings {
                ruling.cuts.push(Cut { lines: ruling.lines.clone(), back: Vec::new() });
            }
            let held = || rulings.iter().filter(|ruling| ruling.is_held()).flat_map(|ruling| &ruling.cuts);
            let plan = text::edit(site, &|current| {
                current.map(Text::new).map(|text| crate::text::take_out(&text, &text, held()))
            })?;
            Ok(Plan { rulings, ..plan })
        }
    }
}
