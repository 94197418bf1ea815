//! Ties a [`Hold`] to a response's body.

use std::any::Any;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum_core::body::Body;
use http_body::{Body as HttpBody, Frame, SizeHint};
use tower_service::Service;

use super::Hold;

/// Moves the hold into the body if that is axum's, and otherwise gives it back.
///
/// The layer's response has the inner service's own body type, of which it knows only `From<String>`. So it can wrap
/// only a body that it recognises, and whose type can hold another. `Any` needs `'static`, which the compiler grants to
/// `S::Response` but not to the layer's `Out`: hence the parameters.
pub(super) fn attach<S: Service<R> + 'static, R: 'static>(
    response: &mut S::Response,
    hold: Hold,
) -> Result<(), Hold> {
    let response: &mut dyn Any = response;
    let Some(response) = response.downcast_mut::<http::Response<Body>>() else {
        return Err(hold);
    };
    let body = response.body_mut();
    *body = Body::new(HeldBody::Sending(std::mem::take(body), hold));
    Ok(())
}

type Data = <Body as HttpBody>::Data;
type Next = Option<Result<Frame<Data>, axum_core::Error>>;

enum HeldBody {
    Sending(Body, Hold),
    /// The end is kept back until the slots are free. So a caller's next request finds them free, and Lambda does not
    /// freeze the process first.
    Freeing(Pin<Box<dyn Future<Output = Next> + Send>>),
    Ended,
}

impl HttpBody for HeldBody {
    type Data = Data;
    type Error = axum_core::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Next> {
        loop {
            match &mut *self {
                Self::Sending(body, hold) => {
                    let next = ready!(Pin::new(&mut *body).poll_frame(context));
                    let is_data = matches!(&next, Some(Ok(frame)) if frame.is_data());
                    if is_data && !body.is_end_stream() {
                        return Poll::Ready(next);
                    }
                    let hold = hold.clone();
                    *self = Self::Freeing(Box::pin(async move {
                        hold.end().await;
                        next
                    }));
                }
                Self::Freeing(freeing) => {
                    let last = ready!(freeing.as_mut().poll(context));
                    *self = Self::Ended;
                    return Poll::Ready(last);
                }
                Self::Ended => return Poll::Ready(None),
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Ended)
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Sending(body, _) => body.size_hint(),
            Self::Freeing(_) => SizeHint::default(),
            Self::Ended => SizeHint::with_exact(0),
        }
    }
}
