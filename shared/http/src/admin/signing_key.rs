//! `POST /rotate-key`.

use weir_api::{RotateKeyQuery, RotateKeyReply};
use weir_control::Control;
use weir_reply::{Outcome, json};

use super::error::failure;
use crate::request::RoutedRequest;

pub(super) async fn rotate(control: &Control, request: &RoutedRequest) -> Outcome {
    let RotateKeyQuery { revoke } = request.query()?;
    let key = control
        .rotate_key(&request.namespace()?, revoke)
        .await
        .map_err(failure)?;
    json(200, &RotateKeyReply { key })
}
