//! Printing a reply, or a list of any length in the memory of one page.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::ops::ControlFlow;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::client::Client;
use crate::terminal::{self, safe_json};
use crate::{Failure, wording::counted};

/// `text` must be safe already.
pub fn print(text: &str) -> Result<(), Failure> {
    Ok(terminal::write(io::stdout(), text)?)
}

/// The body under `--json`, and otherwise the lines.
pub fn report(
    client: &Client,
    body: &Value,
    lines: impl IntoIterator<Item = String>,
) -> Result<(), Failure> {
    if client.json {
        return Ok(terminal::write_json(io::stdout(), body)?);
    }
    Ok(terminal::write_lines(io::stdout(), lines)?)
}

/// Prints the first `most` items of a list, and counts them. `render` makes safe text of a page.
/// JSON that a failure cuts short stays unclosed, so that no reader takes it for the whole.
pub async fn list<T: DeserializeOwned>(
    client: &Client,
    route: &str,
    query: &[(&str, String)],
    most: usize,
    mut render: impl FnMut(Vec<T>) -> String,
) -> Result<usize, Failure> {
    let (mut count, mut progress, mut outcome) = (0, Progress::default(), Ok(()));
    let mut show = |mut items: Vec<Value>| -> io::Result<bool> {
        items.truncate(most - count);
        let before = count;
        count += items.len();
        let text = if client.json {
            let lead = |index| if index == 0 { "{\"items\": [" } else { "," };
            (before..)
                .zip(&items)
                .map(|(index, item)| safe_json(&format!("{}\n  {item}", lead(index))))
                .collect()
        } else {
            render(serde_json::from_value(items.into())?)
        };
        progress.clear();
        io::stdout().write_all(text.as_bytes())?;
        // An open line of JSON would be overwritten.
        if !(client.json && io::stdout().is_terminal()) {
            progress.show(count);
        }
        Ok(count < most)
    };
    let each = |items| match show(items) {
        Ok(true) => ControlFlow::Continue(()),
        other => {
            outcome = other.map(drop);
            ControlFlow::Break(())
        }
    };
    client.pages(route, query, each).await?;
    drop(progress);
    outcome.or_else(|error| {
        if error.kind() == ErrorKind::BrokenPipe {
            Ok(())
        } else {
            Err(error)
        }
    })?;
    if client.json {
        print(if count == 0 {
            "{\"items\": []}\n"
        } else {
            "\n]}\n"
        })?;
    }
    Ok(count)
}

/// A count of rows on standard error, if that is a terminal. It is gone when the work ends.
#[derive(Default)]
pub struct Progress {
    shown: bool,
}

impl Progress {
    pub fn show(&mut self, rows: usize) {
        self.shown = io::stderr().is_terminal()
            && write!(io::stderr(), "\rRead {}...", counted(rows, "row")).is_ok();
    }

    fn clear(&mut self) {
        if std::mem::take(&mut self.shown) {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
