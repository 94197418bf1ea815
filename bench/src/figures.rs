//! What a workload measures, in the JSON that the peers' programs print too.

use std::time::Instant;

use serde_json::{Value, json};
use weir::{Limiter, Request};

use crate::error::BoxError;
use crate::process::{cpu_seconds, peak_megabytes};

pub struct Answer {
    admitted: bool,
    millis: f32,
}

/// Times a whole call, from making its request to dropping its decision.
pub async fn timed(
    limiter: &Limiter,
    request: impl FnOnce() -> Request,
) -> Result<Answer, BoxError> {
    let began = Instant::now();
    let admitted = limiter.acquire(&request()).await?.lease().is_some();
    let millis = began.elapsed().as_secs_f32() * 1000.0;
    Ok(Answer { admitted, millis })
}

/// Runs the callers at once.
pub async fn measure(
    callers: impl Iterator<Item = impl Future<Output = Result<Vec<Answer>, BoxError>>>,
) -> Result<Value, BoxError> {
    let began = Instant::now();
    let cpu_before = cpu_seconds()?;
    let answers = futures_util::future::try_join_all(callers).await?;
    let seconds = began.elapsed().as_secs_f64();
    let cpu = cpu_seconds()? - cpu_before;
    let megabytes = peak_megabytes()?;

    let answers = || answers.iter().flatten();
    let mut millis: Vec<f32> = answers().map(|answer| answer.millis).collect();
    millis.sort_by(f32::total_cmp);
    let percentile = |percent: usize| millis.get(millis.len() * percent / 100);
    Ok(json!({
        "requests": millis.len(),
        "admitted": answers().filter(|answer| answer.admitted).count(),
        "mean_ms": millis.iter().copied().map(f64::from).sum::<f64>() / millis.len() as f64,
        "p50_ms": percentile(50),
        "p99_ms": percentile(99),
        "seconds": seconds,
        "cpu_seconds": cpu,
        "peak_mb": megabytes,
    }))
}
