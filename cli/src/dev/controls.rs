//! The routes under `/_dev`, which move the clock and the stream by hand.

use std::{num::NonZeroUsize, sync::Arc};

use http::{HeaderValue, Method, Response, header};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use weir_http::problem;

use super::poller::{BATCH_SIZE, StreamPoller};
use crate::clock::DevClock;

pub const MAX_BODY: usize = 1024;

pub struct Controls {
    pub clock: Arc<DevClock>,
    /// Whether the table outlasts this process.
    pub is_table_kept: bool,
    pub poller: Arc<StreamPoller>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Advance {
    advance_ms: u64,
    #[serde(default)]
    even_if_real: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Deliver {
    batch_size: Option<NonZeroUsize>,
    from_start: bool,
}

impl Controls {
    /// `name` is what follows `/_dev/` in the path.
    pub async fn handle(&self, method: &Method, name: &str, body: &[u8]) -> Response<String> {
        if body.len() > MAX_BODY {
            return problem(
                413,
                "too-large",
                &format!("the body is over {MAX_BODY} bytes"),
            );
        }
        let response = match (name, method) {
            ("clock", &Method::POST) => parse(body).map(|advance| self.advance(advance)),
            ("stream", &Method::POST) => match parse(body) {
                Ok(deliver) => Ok(self.deliver(deliver).await),
                Err(error) => Err(error),
            },
            ("clock" | "stream", _) => {
                let mut response = problem(
                    405,
                    "method-not-allowed",
                    &format!("/_dev/{name} takes only POST"),
                );
                response
                    .headers_mut()
                    .insert(header::ALLOW, HeaderValue::from_static("POST"));
                Ok(response)
            }
            _ => Ok(problem(
                404,
                "not-found",
                "the routes under /_dev are /_dev/clock, /_dev/stream and /_dev/table",
            )),
        };
        response.unwrap_or_else(|error| problem(400, "invalid-request", &error.to_string()))
    }

    fn advance(
        &self,
        Advance {
            advance_ms,
            even_if_real,
        }: Advance,
    ) -> Response<String> {
        let is_real = self.clock.manual_time().is_none();
        if is_real && self.is_table_kept {
            let detail = "the real clock cannot be moved with --data or --dynamodb-endpoint, since the table would keep times that are yet to come: add --manual-clock";
            return problem(409, "real-clock", detail);
        }
        // A test that has forgotten --manual-clock should fail here, and not now and then.
        if is_real && !even_if_real {
            let detail = "the clock can be moved only when weir dev is started with --manual-clock, or with \"even_if_real\": true";
            return problem(409, "real-clock", detail);
        }
        match self.clock.advance(advance_ms) {
            Some(now) => ok(json!({ "now": now })),
            None => problem(
                400,
                "invalid-request",
                &format!("advance_ms {advance_ms} goes past the year 9998"),
            ),
        }
    }

    async fn deliver(
        &self,
        Deliver {
            batch_size,
            from_start,
        }: Deliver,
    ) -> Response<String> {
        match self
            .poller
            .catch_up(batch_size.map_or(BATCH_SIZE, NonZeroUsize::get), from_start)
            .await
        {
            Ok(records) => ok(json!({ "records": records })),
            Err(failure) => {
                let mut response = problem(503, "unavailable", &failure.to_string());
                response
                    .headers_mut()
                    .insert(header::RETRY_AFTER, HeaderValue::from(1));
                response
            }
        }
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> serde_json::Result<T> {
    let body = weir_http::without_byte_order_mark(body).map_err(serde::de::Error::custom)?;
    serde_json::from_slice(if body.trim_ascii().is_empty() {
        b"{}"
    } else {
        body
    })
}

fn ok(body: Value) -> Response<String> {
    let mut response = Response::new(body.to_string());
    response.headers_mut().insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    );
    response
}
