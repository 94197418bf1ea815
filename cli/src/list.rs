//! Printing a list of any length in the memory of one page.

use std::io::{IsTerminal, Write, stdout};

use serde::de::DeserializeOwned;
use weir_api::ApiRequest;

use crate::client::{Client, Pages};
use crate::exit::Failure;
use crate::json::Json;
use crate::output::progress;
use crate::output::terminal::{self, escape_json};

/// Prints the first `most` items of a list, and counts them. `render` makes escaped text of a page.
/// JSON that a failure cuts short stays unclosed, so that no reader takes it for the whole.
pub async fn print_list<T: DeserializeOwned>(
    client: &Client,
    request: ApiRequest,
    most: usize,
    render: impl FnMut(Vec<T>) -> String,
) -> Result<usize, Failure> {
    print_pages(client, &mut Pages::new(client, request), most, render).await
}

/// The same, for a caller that has more to ask of the pages afterwards.
pub async fn print_pages<T: DeserializeOwned>(
    client: &Client,
    pages: &mut Pages<'_>,
    most: usize,
    render: impl FnMut(Vec<T>) -> String,
) -> Result<usize, Failure> {
    if !client.json {
        return write_pages(client, pages, most, render).await;
    }
    let mut lead = "{\"items\": [";
    let as_json = |items: Vec<Json>| {
        let mut text = String::new();
        for item in items {
            text += &escape_json(&format!("{lead}\n  {item}"));
            lead = ",";
        }
        text
    };
    let count = write_pages(client, pages, most, as_json).await?;
    let mut end = String::from(if count == 0 { "{\"items\": []" } else { "\n]" });
    let coverage = pages.coverage();
    if let (Some(from), Some(to)) = (coverage.from, coverage.to) {
        let from = from.timestamp();
        let to = to.timestamp();
        let complete = !coverage.is_incomplete();
        end += &format!(r#", "from": "{from}", "to": "{to}", "complete": {complete}"#);
    }
    terminal::print(&(end + "}\n"))?;
    Ok(count)
}

async fn write_pages<T: DeserializeOwned>(
    client: &Client,
    pages: &mut Pages<'_>,
    most: usize,
    mut render: impl FnMut(Vec<T>) -> String,
) -> Result<usize, Failure> {
    // A page of JSON leaves its last line open, and the count would overwrite it.
    let progress = if client.json && stdout().is_terminal() {
        indicatif::ProgressBar::hidden()
    } else {
        progress::rows()
    };
    let mut count = 0;
    while count < most
        && let Some(mut items) = pages.next().await?
    {
        items.truncate(most - count);
        count += items.len();
        let text = render(items);
        match progress.suspend(|| stdout().write_all(text.as_bytes())) {
            Err(error) if terminal::is_reader_gone(&error) => break,
            written => written?,
        }
        progress.set_position(count as u64);
    }
    Ok(count)
}
