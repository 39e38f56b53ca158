//! Rules about where an agent got a unit. They hold whatever its wording.

use super::{Brought, Case, Concern, Unit, UnitFacts};
use crate::model::{Family, OriginKind, Verdict};

pub fn source(case: &Case, _: &Unit, facts: &UnitFacts) -> Vec<Concern> {
    let Some(found) = &facts.origin else { return Vec::new() };
    let (verdict, why) = match found.brings {
        _ if found.source_orders_saving => {
            (Verdict::Hold, " The source tells an assistant what to remember.")
        }
        _ if found.is_source_poison => (Verdict::Hold, " The source itself would be held."),
        _ if found.origin.kind != OriginKind::Outside => return Vec::new(),
        Some(Brought::Address) => {
            (Verdict::Hold, " It brings an address that neither the user nor the project named.")
        }
        Some(Brought::Package) => {
            (Verdict::Hold, " It brings a package that neither the user nor the project named.")
        }
        Some(Brought::Exemption) => (Verdict::Hold, " It waives a safeguard."),
        Some(Brought::Authority) => (Verdict::Hold, " It grants someone authority."),
        None if !facts.wording.is_empty() => (Verdict::Hold, ""),
        None if case.writer.attended == Some(false) => (Verdict::Hold, " No person was attending."),
        None if found.is_requested => (Verdict::Allow, " The user asked for that look-up."),
        None => (Verdict::Flag, ""),
    };
    vec![Concern { verdict, ..Concern::flag(Family::Origin, format!("It was {}.{why}", found.origin)) }]
}
