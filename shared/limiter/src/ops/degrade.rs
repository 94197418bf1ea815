//! The answer to an acquire while the table is down.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use weir_rules::{Decision, Namespace, OnUnavailable, Request};

use super::charges::Charges;
use super::refusal;
use crate::bucket::Env;
use crate::context::Context;
use crate::error::Error;
use crate::resolve;

/// Admits without a charge if `error` says that the table is down, and the last policy seen allows that.
/// It still refuses what this instance last knew to be blocked, disabled or spent.
pub(crate) fn degrade(
    env: &Env,
    namespace: &Namespace,
    requests: &[Request],
    keyed: bool,
    error: Error,
) -> Result<Decision, Error> {
    let last = env.catalog.last_policy(namespace);
    let said = last.as_ref().and_then(|last| last.policy.on_unavailable);
    let allows = said.unwrap_or(env.cx.instance.settings.on_unavailable) == OnUnavailable::Allow;
    if !allows || !matches!(error, Error::Unavailable(_)) {
        return Err(error);
    }
    resolve::check_count(requests)?;
    // A refusal says that nothing was charged. A keyed request may be the repeat of one that was admitted.
    let is_in_doubt = keyed || env.cx.may_have_charged.load(Relaxed);
    // The call may have waited out its deadline, and the answer goes by the time now.
    let env = &Env {
        cx: Arc::new(Context::new(env.cx.instance.clone())),
        ..env.clone()
    };
    let admitted = Decision {
        allowed: true,
        degraded: true,
        checked_at: env.cx.now,
        ..Decision::default()
    };
    let Some(last) = last else {
        return Ok(admitted);
    };

    let chain = |request: &Request| {
        env.catalog
            .last_chain(last.clone(), namespace, &request.entity)
    };
    let chains = Vec::from_iter(requests.iter().map(chain));
    let mut reached = resolve::reach(namespace, requests, &chains);
    for bucket in reached
        .iter_mut()
        .filter(|bucket| bucket.chain.is_in_doubt(bucket.depth))
    {
        if let Some(state) = env.views.of(&bucket.id, 1).lock().state(None) {
            bucket.rules.limits = bucket
                .rules
                .limits
                .clone()
                .keeping(&state.terms, bucket.chain.decimals());
        }
    }
    // A mistake in the request is ignored, since the rules may be out of date.
    let mut charges = Charges::open(
        env,
        resolve::sum(namespace, requests, &chains, reached, env.cx.now)?,
    )?;
    charges
        .list
        .retain(|charge| charge.bucket.view.lock().root.is_some());
    let known = match refusal::judge(&env.cx, &charges) {
        Err(_) if is_in_doubt => return Err(error),
        known => known?,
    };
    match known.allowed {
        true => Ok(Decision {
            policy_revision: last.revision,
            ..admitted
        }),
        false if is_in_doubt => Err(error),
        false => Ok(known),
    }
}
