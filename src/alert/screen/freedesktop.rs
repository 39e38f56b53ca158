//! Popups over D-Bus. One connection is kept, since GNOME reports a press only to the sender.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::StreamExt;
use zbus::{Connection, Message, MessageStream, Variant};

use super::Signal;
use crate::alert::popup::Popup;

const NAME: &str = "org.freedesktop.Notifications";
const PATH: &str = "/org/freedesktop/Notifications";
const BUS: &str = "org.freedesktop.DBus";
const TIMEOUT: Duration = Duration::from_secs(5);
const NORMAL: u8 = 1;
const CRITICAL: u8 = 2;

pub struct Bus {
    connection: Connection,
    from_server: MessageStream,
    from_bus: MessageStream,
    /// The unique name of the server that has our popups. Anyone can send us a signal.
    server: Option<String>,
}

/// Only a bus that the environment names: a guess from the user id would leave a sandbox.
fn address() -> Result<zbus::Address> {
    if let Ok(address) = std::env::var("DBUS_SESSION_BUS_ADDRESS") {
        ensure!(address.starts_with("unix:"), "the session bus is not a local socket");
        return Ok(address.parse()?);
    }
    let socket = std::env::var_os("XDG_RUNTIME_DIR").map(|folder| PathBuf::from(folder).join("bus"));
    ensure!(socket.is_some_and(|socket| socket.exists()), "there is no session bus");
    Ok(zbus::Address::session()?)
}

fn sender(message: &Message) -> Option<String> {
    message.header().sender().map(ToString::to_string)
}

impl Bus {
    pub async fn connect() -> Result<Self> {
        let address = address()?;
        let connecting = async {
            let connection =
                zbus::connection::Builder::address(address).method_timeout(TIMEOUT).build().await?;
            let server = format!("type='signal',sender='{NAME}',interface='{NAME}'");
            let owner = format!("type='signal',sender='{BUS}',member='NameOwnerChanged',arg0='{NAME}'");
            let from_server = MessageStream::for_match_rule(server.as_str(), &connection, None).await?;
            let from_bus = MessageStream::for_match_rule(owner.as_str(), &connection, None).await?;
            anyhow::Ok(Self { connection, from_server, from_bus, server: None })
        };
        let connected =
            tokio::time::timeout(TIMEOUT, connecting).await.context("the session bus is silent")?;
        connected.context("the session bus cannot be reached")
    }

    async fn call(
        &self,
        method: &str,
        body: &(impl serde::Serialize + zbus::DynamicType),
    ) -> Result<Message> {
        let reply = self.connection.call_method(Some(NAME), PATH, Some(NAME), method, body).await;
        reply.context("no notification server answers")
    }

    async fn capabilities(&self) -> Result<Vec<String>> {
        Ok(self.call("GetCapabilities", &()).await?.body().deserialize()?)
    }

    pub async fn describe(&self) -> Result<String> {
        let (name, ..): (String, String, String, String) =
            self.call("GetServerInformation", &()).await?.body().deserialize()?;
        let has_buttons = self.capabilities().await?.iter().any(|capability| capability == "actions");
        Ok(format!("{name}, {} buttons", if has_buttons { "with" } else { "without" }))
    }

    pub async fn show(&mut self, popup: &Popup, replaces: Option<u32>) -> Result<u32> {
        let capabilities = self.capabilities().await?;
        let has = |name: &str| capabilities.iter().any(|capability| capability == name);
        let buttons = popup.buttons.iter().filter(|_| has("actions"));
        let actions: Vec<&str> = buttons.flat_map(|button| [&button.key, button.label]).collect();
        let hints =
            HashMap::from([("urgency", Variant::from(if popup.is_urgent { CRITICAL } else { NORMAL }))]);
        let (body, default_timeout) = (popup.body(has("body-markup")), -1_i32);
        let replaces = replaces.unwrap_or(0);
        let arguments =
            ("ctxwarden", replaces, "security-high", &popup.title, body, actions, hints, default_timeout);
        let reply = self.call("Notify", &arguments).await?;
        self.server = sender(&reply);
        Ok(reply.body().deserialize()?)
    }

    pub async fn close(&self, popup: u32) -> Result<()> {
        self.call("CloseNotification", &popup).await.map(drop)
    }

    pub async fn signal(&mut self) -> Signal {
        loop {
            let message = tokio::select! {
                message = self.from_server.next() => message,
                message = self.from_bus.next() => message,
            };
            let Some(Ok(message)) = message else { return Signal::Disconnected };
            if let Some(signal) = self.parse_signal(&message) {
                return signal;
            }
        }
    }

    fn parse_signal(&mut self, message: &Message) -> Option<Signal> {
        let (sender, body) = (sender(message)?, message.body());
        let is_from_server = self.server.as_ref() == Some(&sender);
        match message.header().member()?.as_str() {
            "ActionInvoked" if is_from_server => {
                body.deserialize().ok().map(|(popup, key)| Signal::Pressed { popup, key })
            }
            "NotificationClosed" if is_from_server => {
                body.deserialize().ok().map(|(popup, _reason): (u32, u32)| Signal::Closed(popup))
            }
            "NameOwnerChanged" if sender == BUS => {
                let (_name, _old, new): (String, String, String) = body.deserialize().ok()?;
                // Our own call may have started the server, which then already has our popup.
                (self.server.as_ref() != Some(&new)).then(|| {
                    self.server = None;
                    Signal::ServerChanged
                })
            }
            _ => None,
        }
    }
}
