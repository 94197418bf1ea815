//! Workloads that span hours, on a clock that they move. Only their cost is measured.

use std::sync::Arc;

use serde_json::{Value, json};
use weir::Request;
use weir_limiter::{Clock, SystemClock};
use weir_local::ManualClock;
use weir_rules::Time;

use crate::error::BoxError;
use crate::rig::Rig;

const SECOND: i64 = 1000;
const HOUR: i64 = 3600 * SECOND;
const DAY: i64 = 24 * HOUR;

const SPREAD_KEYS: usize = 10;
const SPREAD: &str = "limits: { rpm: { rate: 600/min }, tpm: { unit: tokens, rate: 1000000/min } }";
const SHARDED: &str = "shards: 32\nlimits: { tpm: { unit: tokens, rate: 2000000/min } }";
const MODEL: &str = "
resources:
  chat: { counts_toward: [spend] }
entities:
  org:
    resources:
      chat: { limits: { rpm: { rate: 600/min }, tpm: { unit: tokens, rate: 200000/min } } }
      spend: { limits: { budget: { unit: cents, capacity: 50000, reset: billing } } }
  project: { parent: org }
  user:
    parent: project
    resources:
      chat: { limits: { rpm: { rate: 600/min }, tpm: { unit: tokens, rate: 200000/min } } }
";

/// A rig whose clock stands at a minute past the next midnight, so that every run meets the same edges.
async fn start(port: u16, policy: &str) -> Result<(Rig, Arc<ManualClock>), BoxError> {
    let midnight = (SystemClock.now().millis() / DAY + 1) * DAY;
    let clock = Arc::new(ManualClock::new(Time::from_millis(midnight + 60 * SECOND)));
    let rig = Rig::with_clock(port, clock.clone());
    rig.create_table(policy).await?;
    Ok((rig, clock))
}

/// Each key sends a request every 20 s.
pub async fn spread(port: u16, requests: usize) -> Result<Value, BoxError> {
    let (rig, clock) = start(port, SPREAD).await?;
    let (limiter, mut usage) = (rig.instance()?, rig.usage());
    rig.take_bills()?;
    let mut admitted = 0;
    for sent in 1..=requests {
        let key = format!("key-{}", sent % SPREAD_KEYS);
        let request = Request::new(key, "chat").consume("tokens", 100);
        admitted += usize::from(limiter.acquire(&request).await?.is_allowed());
        if sent % SPREAD_KEYS == 0 || sent == requests {
            clock.advance(20 * SECOND);
            usage.catch_up().await?;
        }
    }
    Ok(json!({"requests": requests, "admitted": admitted, "bills": rig.take_bills()?}))
}

/// The calls that count come after one in each of 23 hours, when a day's usage is at its largest.
pub async fn model(port: u16, calls: usize, keyed: bool) -> Result<Value, BoxError> {
    let (rig, clock) = start(port, MODEL).await?;
    let (limiter, mut usage) = (rig.instance()?, rig.usage());
    let mut call = async |number: usize, pause: i64| {
        let mut request = Request::new("user", "chat")
            .consume("tokens", 1000)
            .consume("cents", 2);
        if keyed {
            request = request.idempotency_key(number.to_string());
        }
        let decision = limiter.acquire(&request).await?;
        let lease = decision.lease().ok_or("a model call was refused")?;
        clock.advance(2 * SECOND);
        usage.catch_up().await?;
        limiter
            .settle(lease, &[("tokens", 700), ("cents", 1)])
            .await?;
        clock.advance(pause);
        usage.catch_up().await
    };
    for hour in 0..23 {
        call(hour, HOUR - 2 * SECOND).await?;
    }
    rig.take_bills()?;
    for number in 0..calls {
        call(23 + number, 2 * SECOND).await?;
    }
    Ok(json!({"requests": calls, "admitted": calls, "bills": rig.take_bills()?}))
}

/// Only each key's second refund counts, without its acquire.
pub async fn refund(port: u16, keys: usize) -> Result<Value, BoxError> {
    let (rig, clock) = start(port, SHARDED).await?;
    let limiter = rig.instance()?;
    for _ in 0..2 {
        let mut decisions = vec![];
        for key in 0..keys {
            let request = Request::new(format!("key-{key}"), "chat").consume("tokens", 1000);
            decisions.push(limiter.acquire(&request).await?);
        }
        clock.advance(10 * SECOND);
        rig.take_bills()?;
        for decision in decisions {
            let lease = decision.lease().ok_or("an acquire was refused")?;
            limiter.settle(lease, &[("tokens", 730)]).await?;
        }
    }
    Ok(json!({"requests": keys, "admitted": keys, "bills": rig.take_bills()?}))
}
