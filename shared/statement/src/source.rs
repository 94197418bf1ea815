//! The API, by whatever means a front end has to call it.

use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_api::{ApiRequest, PageQuery, Route};

/// A message for the user that names the cause.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

pub trait Source: Sync {
    /// The body of a successful `GET`.
    fn get(&self, request: ApiRequest) -> BoxFuture<'_, Result<Vec<u8>, Failure>>;

    /// Told of each row of usage that is read.
    fn count_row(&self) {}
}

pub(crate) async fn fetch<T: DeserializeOwned>(
    source: &dyn Source,
    request: ApiRequest,
) -> Result<T, Failure> {
    serde_json::from_slice(&source.get(request).await?)
        .map_err(|error| format!("this version of weir cannot read the reply: {error}").into())
}

/// A list, a page at a time.
pub(crate) struct Pages<'a> {
    source: &'a dyn Source,
    first: ApiRequest,
    /// `None` after the last page.
    next: Option<PageQuery>,
    is_incomplete: bool,
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
    next: Option<String>,
    /// Only usage has it, and not from version 0.1. A page says no if any before it did.
    complete: Option<bool>,
}

impl<'a> Pages<'a> {
    pub fn new(
        source: &'a dyn Source,
        route: Route,
        filters: &impl Serialize,
    ) -> Result<Self, Failure> {
        Ok(Self {
            source,
            first: ApiRequest::new(route).query(filters)?,
            next: Some(PageQuery::default()),
            is_incomplete: false,
        })
    }

    /// Of the pages read so far.
    pub fn is_incomplete(&self) -> bool {
        self.is_incomplete
    }

    /// A page may be empty and still have a successor.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<Vec<T>>, Failure> {
        let Some(position) = self.next.take() else {
            return Ok(None);
        };
        let request = self.first.clone().query(&position)?;
        let page: Page<T> = fetch(self.source, request).await?;
        self.is_incomplete = page.complete == Some(false);
        self.next = page.next.map(|cursor| PageQuery {
            cursor: Some(cursor),
            limit: None,
        });
        Ok(Some(page.items))
    }
}
