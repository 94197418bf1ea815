//! `/block`, `/unblock` and `/blocks`.

use weir_api::{BlockBody, NoQuery, PageQuery, UnblockReply};
use weir_control::Control;
use weir_reply::{Outcome, json};
use weir_rules::Block;

use super::error::failure;
use super::paging::{WantedPage, page};
use crate::request::RoutedRequest;

pub(super) async fn add(control: &Control, request: &RoutedRequest) -> Outcome {
    request.query::<NoQuery>()?;
    let block = Block::from(request.body::<BlockBody>()?);
    control
        .block(&request.namespace()?, &block)
        .await
        .map_err(failure)?;
    json(200, &block)
}

pub(super) async fn lift(control: &Control, request: &RoutedRequest) -> Outcome {
    request.query::<NoQuery>()?;
    let block = Block::from(request.body::<BlockBody>()?);
    let removed = control
        .unblock(&request.namespace()?, &block)
        .await
        .map_err(failure)?;
    json(200, &UnblockReply { removed })
}

pub(super) async fn list(control: &Control, request: &RoutedRequest) -> Outcome {
    let query: PageQuery = request.query()?;
    let wanted = WantedPage::new(query.limit, query.cursor.as_deref())?;
    let blocks = control
        .blocks(&request.namespace()?, wanted.paging())
        .await
        .map_err(failure)?;
    page(blocks.items, blocks.next)
}
