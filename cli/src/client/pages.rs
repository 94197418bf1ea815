//! A list, a page at a time.

use serde::de::DeserializeOwned;
use weir_api::{Page, PageQuery};

use super::api::Client;
use super::request::ApiRequest;
use crate::exit::Failure;

/// The most items that a server puts on a page.
pub const LARGEST_PAGE: usize = 1000;

pub struct Pages<'a> {
    client: &'a Client,
    first: ApiRequest,
    /// `None` after the last page.
    next: Option<PageQuery>,
}

impl<'a> Pages<'a> {
    pub fn new(client: &'a Client, first: ApiRequest) -> Self {
        Self {
            client,
            first,
            next: Some(PageQuery::default()),
        }
    }

    /// The next page's items. A page may be empty and still have a successor.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<Vec<T>>, Failure> {
        let Some(query) = self.next.take() else {
            return Ok(None);
        };
        let request = self.first.clone().query(&query)?;
        let page: Page<T> = self.client.fetch(request).await?.parse()?;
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
