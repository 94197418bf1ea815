//! The cursors of `/entities`, `/blocks`, `/refusals` and `/audit`.
//!
//! A cursor holds only a sort key, so it cannot lead out of the path's namespace.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::Serialize;
use weir_api::{LARGEST_PAGE, Page};
use weir_reply::{Outcome, json};
use weir_rules::Invalid;
use weir_store::Paging;

const DEFAULT_LIMIT: usize = 100;

/// A query's `limit` and `cursor`, checked.
pub(super) struct WantedPage {
    after: Option<String>,
    limit: usize,
}

impl WantedPage {
    pub fn new(limit: Option<usize>, cursor: Option<&str>) -> Result<Self, Invalid> {
        match limit.unwrap_or(DEFAULT_LIMIT) {
            0 => Err(Invalid("limit: must be at least 1".into())),
            limit => Ok(Self {
                after: cursor.map(sort_key_in).transpose()?,
                limit: limit.min(LARGEST_PAGE),
            }),
        }
    }

    pub fn paging(&self) -> Paging<'_> {
        Paging {
            after: self.after.as_deref(),
            limit: self.limit,
        }
    }
}

/// The reply for one page, whose successor starts after the sort key `next`.
pub(super) fn page(items: Vec<impl Serialize>, next: Option<String>) -> Outcome {
    let next = next.as_deref().map(cursor);
    json(200, &Page { items, next })
}

pub(super) fn cursor(sort_key: &str) -> String {
    URL_SAFE_NO_PAD.encode(format!("1:{sort_key}"))
}

fn sort_key_in(cursor: &str) -> Result<String, Invalid> {
    let bytes = URL_SAFE_NO_PAD.decode(cursor).unwrap_or_default();
    let text = String::from_utf8(bytes).unwrap_or_default();
    match text.strip_prefix("1:") {
        Some(key) if (1..=1024).contains(&key.len()) => Ok(key.into()),
        _ => Err(Invalid::value(
            cursor,
            "is not a cursor: pass the last page's `next` as it came",
        )),
    }
}

/// Fuzz target. The bytes are tried as a list's query string, and as the text in its cursor.
#[cfg(fuzzing)]
pub fn fuzz_list_cursor(bytes: &[u8]) -> Option<()> {
    let read = |query: &str| {
        let query: weir_api::PageQuery = crate::request::query::read(query).ok()?;
        WantedPage::new(query.limit, query.cursor.as_deref()).ok()
    };
    assert!(
        read(&String::from_utf8_lossy(bytes))
            .is_none_or(|wanted| (1..=LARGEST_PAGE).contains(&wanted.limit))
    );
    let key = read(&format!("cursor={}", URL_SAFE_NO_PAD.encode(bytes)))?
        .after
        .unwrap();
    assert_eq!(format!("1:{key}").as_bytes(), bytes);
    Some(())
}
