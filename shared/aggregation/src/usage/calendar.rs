//! How a query cuts time into the windows of its rows.

use std::ops::Range;

use weir_api::UsageWindow;
use weir_rules::{Billing, Time, Zone};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Calendar {
    /// Windows that are the same for every entity.
    Common(UsageWindow, Zone),
    Billing(Billing),
    /// One window.
    Whole(Range<Time>),
}

impl Calendar {
    /// What a query's range is widened by. Without one entity's `billing`, periods have only quarters in common.
    pub fn of(window: UsageWindow, tz: Option<&Zone>, billing: Option<&Billing>) -> Self {
        match (window, billing) {
            (UsageWindow::Billing, Some(billing)) => Self::Billing(billing.clone()),
            (UsageWindow::Billing, None) => Self::Common(UsageWindow::Total, Zone::default()),
            _ => Self::Common(window, tz.cloned().unwrap_or_default()),
        }
    }

    /// The window that holds `at`.
    pub fn around(&self, at: Time) -> Range<Time> {
        match self {
            Self::Common(window, zone) => window.around(at, zone),
            Self::Billing(billing) => billing.period_at(at),
            Self::Whole(range) => range.clone(),
        }
    }

    /// The whole windows that a range touches. An empty one touches none.
    pub fn widen(&self, range: Range<Time>) -> Range<Time> {
        let start = self.around(range.start).start;
        match range.start == range.end {
            true => start..start,
            false => start..self.around(range.end - 1).end.max(start),
        }
    }
}
