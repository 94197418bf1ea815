//! `POST /rotate-key`.

use weir_api::{RotateKeyQuery, RotateKeyReply};
use weir_control::Control;

use crate::reply::{self, Outcome};
use crate::request::RoutedRequest;

pub(super) async fn rotate(control: &Control, request: &RoutedRequest) -> Outcome {
    let RotateKeyQuery { revoke } = request.query()?;
    let key = control.rotate_key(&request.namespace()?, revoke).await?;
    reply::json(200, &RotateKeyReply { key })
}
