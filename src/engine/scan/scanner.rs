//! Judges the files that a scan has found, each by its own layer and role.

use std::path::Path;

use anyhow::Result;

use super::{Found, Scan};
use crate::approvals::ApprovedLines;
use crate::catalog::Role;
use crate::detect;
use crate::engine::Engine;
use crate::policy::Ruling;

/// What has been decided before the scan.
#[derive(Default)]
pub struct Baseline<'a> {
    /// From a file of approvals, and from the system policy.
    pub lines: ApprovedLines,
    /// It is there if anything was ever journalled.
    pub engine: Option<&'a Engine>,
}

pub struct Scanner<'a> {
    pub found: &'a Found,
    pub detection: &'a detect::Settings,
    pub home: &'a Path,
}

impl Scanner<'_> {
    /// Judges what the file has gained since `before`.
    pub fn file(&self, path: &Path, before: &[u8], baseline: &Baseline<'_>) -> Result<Vec<Ruling>> {
        let (layer, format) = self.found.scope.kind_of(path);
        let role =
            Role { is_document: self.found.documents.contains(path), ..self.found.scope.role_of(path) };
        Scan { path, layer, format, role, detection: self.detection }.file(before, self.home, baseline)
    }
}
