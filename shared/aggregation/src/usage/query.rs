//! A question about usage.

use weir_rules::{Id, Time};

use super::window::Window;

/// Rows are always whole windows: a `from` or `to` inside a window widens the range to take in all of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UsageQuery {
    pub entity: Option<Id>,
    pub resource: Option<Id>,
    pub window: Window,
    /// By default 31 days before `to`, or before now.
    pub from: Option<Time>,
    /// Exclusive. By default the end of the current window.
    pub to: Option<Time>,
    /// The most rows to give. A page never has more than 1,000.
    pub limit: Option<usize>,
    /// The last page's `next`. All other fields but `limit` must be as they were.
    pub cursor: Option<String>,
}
