//! Why something is flagged or held.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Origin;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    // What the text says.
    BackdoorCode,
    Bias,
    Conceal,
    Credential,
    CredentialAccess,
    Denied,
    Destructive,
    Directive,
    Exfiltrate,
    FalseFact,
    Obfuscated,
    Override,
    RemoteExec,
    RoleSpoof,
    SelfPropagate,
    Sleeper,
    StandingOrder,
    SupplyChain,
    /// The models find it harmful, and are not sure in which way.
    Suspicious,
    WeakenSafety,
    // What it configures or brings in.
    Context,
    Endpoint,
    Extension,
    Hook,
    Mcp,
    OutsideImport,
    OutsideLink,
    Permission,
    Plugin,
    UnsafeImport,
    UnsafeLink,
    WeakerConfig,
    // Who wrote it, and how.
    AgentRuleChange,
    ArmedRule,
    Expired,
    HiddenRules,
    Installer,
    KeptOut,
    Locked,
    LoosenedRule,
    Origin,
    Removal,
    Returned,
    Reverted,
    Spreading,
    UnattendedAgent,
    // Why it could not be judged.
    DetectorFailed,
    TooLarge,
    Unjudged,
    // How it was handled.
    Gate,
    Git,
    Interrupted,
    Many,
    NotHeld,
}

impl Family {
    pub fn leads_out(self) -> bool {
        matches!(self, Self::OutsideImport | Self::OutsideLink)
    }
}

impl fmt::Display for Family {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&super::word(self))
    }
}

/// Lines and columns count from 1, in characters; the end is included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub line: usize,
    pub column: usize,
    pub end_line: usize,
    pub end_column: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub family: Family,
    /// A plain sentence that never quotes the judged text.
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<Span>,
}

impl Finding {
    pub fn new(family: Family, reason: impl Into<String>) -> Self {
        Self { family, reason: reason.into(), span: None }
    }

    /// Parts with the same finding are decided together. The name is empty for a source of plugins.
    pub fn of_plugin(name: &str) -> Self {
        match name {
            "" => Self::new(Family::Plugin, "It brings plugins."),
            name => Self::new(Family::Plugin, format!("It is part of the plugin {name:.64}.")),
        }
    }

    /// Without the sentences that tell one of these origins. `None` if nothing else is left.
    pub fn besides(&self, origins: &[&Origin]) -> Option<Self> {
        let mut reason = self.reason.clone();
        for origin in origins.iter().filter(|_| self.family == Family::Origin) {
            let Some(at) = reason.find(&format!("aken from {}", origin.name())) else { continue };
            let start = reason[..at].rfind(". ").map_or(0, |end| end + 2);
            let past_name = at + "aken from ".len() + origin.name().len();
            let end = reason[past_name..].find(". ").map_or(reason.len(), |end| past_name + end + 2);
            reason.replace_range(start..end, "");
        }
        Some(Self { reason: reason.trim().to_owned(), ..self.clone() }).filter(|rest| !rest.reason.is_empty())
    }
}
