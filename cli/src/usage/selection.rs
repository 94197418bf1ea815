//! Which usage a command reads, and what the answer covers.

use std::{fmt, ops::Range};

use weir_api::{ApiRequest, Route, UsageQuery, UsageRow, UsageWindow};
use weir_rules::{Id, Time, Zone};

use crate::client::{Client, Pages};
use crate::exit::Failure;
use crate::output::terminal::INCOMPLETE;
use crate::output::{local_span, progress};

pub struct Selection {
    pub entity: Option<Id>,
    pub resource: Option<Id>,
    pub window: UsageWindow,
    pub zone: Zone,
    /// As it was asked for. The server widens it to whole windows.
    pub range: Range<Time>,
}

/// It is displayed as its range.
pub struct Covered<'a> {
    pub range: Range<Time>,
    pub complete: bool,
    zone: &'a Zone,
}

impl Selection {
    pub fn pages<'a>(&self, client: &'a Client) -> Result<Pages<'a>, Failure> {
        let request = ApiRequest::new(Route::Usage).query(&UsageQuery {
            entity: self.entity.clone(),
            resource: self.resource.clone(),
            window: self.window,
            // Version 0.1 knows no `tz`.
            tz: (!self.is_in_utc()).then(|| self.zone.clone()),
            from: Some(self.range.start),
            to: Some(self.range.end),
            ..UsageQuery::default()
        })?;
        Ok(Pages::new(client, request))
    }

    pub async fn each_row(
        &self,
        client: &Client,
        mut add: impl FnMut(UsageRow) -> Result<(), Failure>,
    ) -> Result<Covered<'_>, Failure> {
        let progress = progress::rows();
        let mut pages = self.pages(client)?;
        while let Some(rows) = pages.next().await? {
            progress.inc(rows.len() as u64);
            rows.into_iter().try_for_each(&mut add)?;
        }
        Ok(self.covered(&pages))
    }

    /// What the pages read so far say of themselves. Version 0.1 names no range, but widens it in the same way.
    pub fn covered(&self, pages: &Pages) -> Covered<'_> {
        let coverage = pages.coverage();
        let from = self.window_at(self.range.start).start;
        let to = self.window_at(self.range.end - 1).end;
        Covered {
            range: coverage.from.unwrap_or(from)..coverage.to.unwrap_or(to),
            complete: !coverage.is_incomplete(),
            zone: &self.zone,
        }
    }

    /// Version 0.1 sends no `end`.
    pub fn end_of(&self, row: &UsageRow) -> Time {
        if row.start < row.end {
            row.end
        } else {
            self.window_at(row.start).end
        }
    }

    pub fn window_at(&self, at: Time) -> Range<Time> {
        self.window.around(at, &self.zone)
    }

    /// A window's start, no more exactly than its length needs.
    pub fn label(&self, start: Time) -> String {
        let format = match self.window {
            UsageWindow::Hour | UsageWindow::Billing | UsageWindow::Total => "%Y-%m-%d %H:%M",
            UsageWindow::Day => "%Y-%m-%d",
            UsageWindow::Month => "%Y-%m",
        };
        self.zone.local(start).strftime(format).to_string()
    }

    /// The heading above such labels. Another zone's name is too long for it.
    pub fn start_heading(&self) -> &'static str {
        if self.is_in_utc() {
            "START (UTC)"
        } else {
            "START"
        }
    }

    fn is_in_utc(&self) -> bool {
        self.zone.to_string() == "UTC"
    }
}

impl Covered<'_> {
    /// A last line, if one is needed.
    pub fn caveat(&self) -> String {
        if self.complete {
            String::new()
        } else {
            format!("Incomplete: {INCOMPLETE}.\n")
        }
    }
}

impl fmt::Display for Covered<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&local_span(&self.range, self.zone))
    }
}
