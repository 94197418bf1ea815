//! A line on standard error that shows how work is going, if that is a terminal. Dropping it erases it.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// Counts the seconds while `work` runs: `Applying... 12s`.
pub async fn timed<T>(doing: &'static str, work: impl Future<Output = T>) -> T {
    let progress = line("{msg}... {elapsed}").with_message(doing);
    progress.enable_steady_tick(Duration::from_secs(1));
    work.await
}

/// Counts the rows of a list.
pub fn rows() -> ProgressBar {
    line("Rows read: {human_pos}...")
}

/// Counts the table's items, and the seconds, since a scan can go long without finding any.
pub fn scanning(done: &'static str) -> ProgressBar {
    let progress = line("{msg} {human_pos} items... {elapsed}").with_message(done);
    progress.enable_steady_tick(Duration::from_secs(1));
    progress
}

/// Counts items up to `total`, after a message.
pub fn items_of(total: u64) -> ProgressBar {
    let progress = line("{msg}: {human_pos} of {human_len} items, {eta} left");
    progress.set_length(total);
    progress
}

/// Counts requests up to `planned`, before a message.
pub fn requests(planned: u64) -> ProgressBar {
    let progress = line("{pos}/{len} sent: {msg}");
    progress.set_length(planned);
    progress
}

fn line(template: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates above are valid");
    ProgressBar::new_spinner().with_style(style)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_template_is_valid() {
        assert_eq!(timed("Waiting", async { 7 }).await, 7);
        assert_eq!(rows().position(), 0);
        assert_eq!(scanning("Found").position(), 0);
        assert_eq!(items_of(4).length(), Some(4));
        assert_eq!(requests(3).length(), Some(3));
    }
}
