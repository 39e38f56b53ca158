//! The desktop's notification service.

mod applescript;
#[cfg(target_os = "linux")]
mod freedesktop;

use anyhow::Result;

use super::popup::Popup;

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "macOS sends nothing back"))]
pub enum Signal {
    Pressed {
        popup: u32,
        key: String,
    },
    Closed(u32),
    /// A server came or went, and any popups with it.
    ServerChanged,
    Disconnected,
}

pub enum Screen {
    #[cfg(target_os = "linux")]
    Freedesktop(Box<freedesktop::Bus>),
    AppleScript,
}

impl Screen {
    pub async fn connect() -> Result<Self> {
        #[cfg(target_os = "linux")]
        if !crate::faults::is_set("macos-session") {
            return Ok(Self::Freedesktop(Box::new(freedesktop::Bus::connect().await?)));
        }
        applescript::require_session().map(|()| Self::AppleScript)
    }

    /// What will show the popups, in words.
    pub async fn describe(&self) -> Result<String> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Freedesktop(bus) => bus.describe().await,
            Self::AppleScript => Ok("Script Editor, if System Settings lets it notify".to_owned()),
        }
    }

    /// Returns the popup's id, where popups can be changed afterwards.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub async fn show(&mut self, popup: &Popup, replaces: Option<u32>) -> Result<Option<u32>> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Freedesktop(bus) => bus.show(popup, replaces).await.map(Some),
            Self::AppleScript => applescript::show(popup).map(|()| None),
        }
    }

    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub async fn close(&self, popup: u32) -> Result<()> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Freedesktop(bus) => bus.close(popup).await,
            Self::AppleScript => Ok(()),
        }
    }

    pub async fn signal(&mut self) -> Signal {
        match self {
            #[cfg(target_os = "linux")]
            Self::Freedesktop(bus) => bus.signal().await,
            Self::AppleScript => std::future::pending().await,
        }
    }
}
