//! Which usage a command reads.

use std::{fmt, ops::Range};

use weir_api::{Route, UsageQuery, UsageRow, UsageWindow};
use weir_rules::{Id, Time};

use super::rows::label;
use crate::client::{ApiRequest, Client, Pages};
use crate::exit::Failure;
use crate::output::progress;

/// Its range is in whole windows, as the server takes it. It is displayed as that range.
pub struct Selection {
    pub entity: Option<Id>,
    pub resource: Option<Id>,
    pub window: UsageWindow,
    pub from: Time,
    pub to: Time,
}

impl Selection {
    pub fn new(
        entity: Option<Id>,
        resource: Option<Id>,
        window: UsageWindow,
        range: Range<Time>,
    ) -> Self {
        Self {
            entity,
            resource,
            window,
            from: window.start(range.start),
            to: window.end(range.end - 1),
        }
    }

    pub fn request(&self) -> Result<ApiRequest, Failure> {
        ApiRequest::new(Route::Usage).query(&UsageQuery {
            entity: self.entity.clone(),
            resource: self.resource.clone(),
            window: self.window,
            from: Some(self.from),
            to: Some(self.to),
            ..UsageQuery::default()
        })
    }

    pub async fn each_row(
        &self,
        client: &Client,
        mut add: impl FnMut(UsageRow) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let progress = progress::rows();
        let mut pages = Pages::new(client, self.request()?);
        while let Some(rows) = pages.next().await? {
            progress.inc(rows.len() as u64);
            rows.into_iter().try_for_each(&mut add)?;
        }
        Ok(())
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "from {} to {} UTC",
            label(self.from, UsageWindow::Hour),
            label(self.to, UsageWindow::Hour)
        )
    }
}
