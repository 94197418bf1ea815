//! A list, a page at a time.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use weir_api::{ApiRequest, Page, PageQuery};
use weir_rules::Time;

use super::api::Client;
use crate::exit::Failure;

/// What pages of usage say of themselves. Other lists, and version 0.1, say nothing.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Coverage {
    pub from: Option<Time>,
    pub to: Option<Time>,
    /// A page says no if any before it did.
    complete: Option<bool>,
}

impl Coverage {
    pub fn is_incomplete(self) -> bool {
        self.complete == Some(false)
    }
}

pub struct Pages<'a> {
    client: &'a Client,
    first: ApiRequest,
    /// `None` after the last page.
    next: Option<PageQuery>,
    coverage: Coverage,
}

impl<'a> Pages<'a> {
    pub fn new(client: &'a Client, first: ApiRequest) -> Self {
        Self {
            client,
            first,
            next: Some(PageQuery::default()),
            coverage: Coverage::default(),
        }
    }

    /// Of the pages read so far.
    pub fn coverage(&self) -> Coverage {
        self.coverage
    }

    /// The next page's items. A page may be empty and still have a successor.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<Vec<T>>, Failure> {
        let Some(query) = self.next.take() else {
            return Ok(None);
        };
        let request = self.first.clone().query(&query)?;
        let reply = self.client.fetch(request).await?;
        let page: Page<T> = reply.parse()?;
        self.coverage = reply.parse()?;
        self.next = page.next.map(|cursor| PageQuery {
            cursor: Some(cursor),
            limit: None,
        });
        Ok(Some(page.items))
    }

    /// The first `most` items.
    pub async fn take<T: DeserializeOwned>(mut self, most: usize) -> Result<Vec<T>, Failure> {
        let mut items = vec![];
        while items.len() < most
            && let Some(page) = self.next::<T>().await?
        {
            items.extend(page);
        }
        items.truncate(most);
        Ok(items)
    }
}
