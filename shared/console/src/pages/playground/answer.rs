//! One reply, taken apart for the page.

use std::collections::BTreeMap;

use http::StatusCode;
use serde::Deserialize;
use weir_api::{Route, Standing};
use weir_rules::Time;

use super::json;
use crate::api::Reply;
use crate::exchanges::Exchange;
use crate::format;

pub struct Answer {
    /// From 1.
    pub position: usize,
    pub status: String,
    pub tone: &'static str,
    pub verdict: String,
    pub headers: String,
    pub body: String,
    pub said: Said,
}

/// What the page uses of a decision, a settlement or a problem.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Said {
    allowed: Option<bool>,
    replayed: bool,
    retry_after_ms: i64,
    checked_at: Option<Time>,
    detail: Option<String>,
    pub limits: Vec<Standing>,
    pub lease: Option<String>,
    pub lease_expires_at: Option<Time>,
}

impl Answer {
    pub fn new(route: Route, position: usize, reply: &Reply) -> Self {
        let said: Said = reply.parse().unwrap_or_default();
        let headers = reply
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())));
        let status = StatusCode::from_u16(reply.status);
        Self {
            position,
            status: status.map_or(reply.status.to_string(), |status| status.to_string()),
            tone: tone(reply),
            verdict: verdict(route, reply.status, &said),
            headers: Vec::from_iter(headers).join("\n"),
            body: json::indented(&String::from_utf8_lossy(&reply.body)),
            said,
        }
    }
}

/// A class of the stylesheet. A check says no with a 200.
pub fn tone(reply: &Reply) -> &'static str {
    match reply.status {
        200 if reply
            .parse()
            .is_ok_and(|said: Said| said.allowed == Some(false)) =>
        {
            "warn"
        }
        200..300 => "ok",
        _ => "bad",
    }
}

/// How many replies had each status and tone.
pub fn tally(exchange: &Exchange) -> BTreeMap<(u16, &'static str), usize> {
    let mut counts = BTreeMap::new();
    for reply in &exchange.replies {
        *counts.entry((reply.status, tone(reply))).or_default() += 1;
    }
    counts
}

fn verdict(route: Route, status: u16, said: &Said) -> String {
    let retry = match said.checked_at {
        Some(at) if said.retry_after_ms > 0 => {
            let wait = format::relative(at + said.retry_after_ms, at);
            format!(" It could pass {wait}.")
        }
        _ => String::new(),
    };
    match (route, said.allowed) {
        (Route::Check, Some(true)) => "It would be allowed. Nothing was charged.".into(),
        (Route::Check, Some(false)) if status == 200 => format!("It would be refused.{retry}"),
        (_, Some(true)) => "Allowed and charged.".into(),
        (_, Some(false)) if status == 429 => format!("Refused.{retry}"),
        _ if status >= 300 => said.detail.clone().unwrap_or_default(),
        _ if said.replayed => "This was done before, so nothing changed.".into(),
        (Route::Settle, _) => "Settled at the true totals.".into(),
        (Route::Release, _) => "Released: the whole charge was given back.".into(),
        _ => "Charged, whatever the balance.".into(),
    }
}
