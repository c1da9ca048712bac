//! Prints alerts on standard output.

use std::{fmt::Display, io::Write};

use async_trait::async_trait;
use store::Delivery;

use super::{BadKey, Channel, Kind, KindKeys, SendError};
use crate::render;

pub(crate) const KIND: Kind = Kind {
    name: "console",
    takes: &[],
    validate,
    // The command's options make this channel, and no key does.
    connect: |_, _| None,
};

fn validate(keys: KindKeys) -> Option<BadKey> {
    if keys.url.is_some() {
        return Some((
            "kind",
            r#"a console channel takes no url: did you mean "webhook"?"#,
        ));
    }
    None
}

#[derive(Clone, Copy, Default)]
pub struct ConsoleStyle {
    pub json: bool,
    /// Marks each alert as coming from the sandbox.
    pub simulated: bool,
}

#[async_trait]
impl Channel for ConsoleStyle {
    async fn send(&self, delivery: &Delivery) -> Result<(), SendError> {
        let text = if self.json {
            render::json_line(&delivery.body)
        } else {
            let alert = serde_json::from_str(&delivery.body).map_err(cannot_print)?;
            render::block(&alert, self.simulated)
        };
        // A full pipe blocks the write, and must not block the other channels with it.
        let print = move || writeln!(anstream::stdout().lock(), "{text}");
        let written = tokio::task::spawn_blocking(print)
            .await
            .map_err(cannot_print)?;
        written.map_err(cannot_print)
    }

    fn concurrency(&self) -> usize {
        1
    }
}

fn cannot_print(cause: impl Display) -> SendError {
    SendError::passing(format!("cannot print: {cause}"))
}
