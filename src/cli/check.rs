//! The results of the checks that `doctor` and `setup` make.

use serde::Serialize;

use super::prelude::*;

/// What a check examines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Service,
    Coverage,
    Notifications,
    Gates,
    Git,
    Journal,
    Canary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// Files are guarded, but something could be better.
    Warning,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Check {
    check: Part,
    status: Status,
    detail: String,
    fix: Option<String>,
}

impl Check {
    pub fn fine(check: Part, detail: impl Into<String>) -> Self {
        Self { check, status: Status::Ok, detail: detail.into(), fix: None }
    }

    pub fn warning(check: Part, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { check, status: Status::Warning, detail: detail.into(), fix: Some(fix.into()) }
    }

    pub fn failed(check: Part, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { status: Status::Failed, ..Self::warning(check, detail, fix) }
    }

    /// Files are guarded even without a gate, and the gate in Codex waits for a step that only the user can take.
    pub fn with_gate_failure_as_warning(self) -> Self {
        match (self.check, self.status) {
            (Part::Gates, Status::Failed) => Self { status: Status::Warning, ..self },
            _ => self,
        }
    }
}

pub fn print_all(context: &Context, checks: &[Check]) -> Result<Exit> {
    for check in checks {
        if context.json {
            output::json(&serde_json::to_value(check)?)?;
            continue;
        }
        let style = match check.status {
            Status::Ok => GREEN,
            Status::Warning => YELLOW,
            Status::Failed => RED,
        };
        let status = paint(style, format!("{:<7}", word(&check.status)));
        say(format!("{status}  {:<13}  {}", word(&check.check), inert::line(&check.detail)))?;
        if let Some(fix) = &check.fix {
            say(format!("{:24}{} {}", "", paint(DIM, "fix:"), inert::line(fix)))?;
        }
    }
    Ok(Exit::findings_if(checks.iter().any(|check| check.status == Status::Failed)))
}
