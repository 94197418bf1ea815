//! A decision, as a caller sees it.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;
use weir_rules::{Decision, Id, LimitStatus, Name, Source, Time};

use crate::rate_headers::{self, is_violated, retry_after_s};
use crate::reply::{self, Outcome, Problem};

pub(crate) struct Answer<'a> {
    decision: &'a Decision,
    shown: Vec<&'a LimitStatus>,
}

#[derive(Serialize)]
struct Body<'a> {
    allowed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    degraded: bool,
    retry_after_ms: u64,
    checked_at: Time,
    policy_revision: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    lease: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lease_expires_at: Option<Time>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    replayed: bool,
    limits: Vec<Row<'a>>,
}

#[derive(Serialize)]
pub(crate) struct Row<'a> {
    entity: &'a Id,
    resource: &'a Id,
    name: &'a Name,
    source: Source,
    unit: &'a Name,
    capacity: u64,
    requested: u64,
    remaining: i64,
    exceeded: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    soft: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    bypassed: bool,
    retry_after_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    resets_at: Option<Time>,
}

impl<'a> Answer<'a> {
    pub fn whole(decision: &'a Decision) -> Self {
        Self {
            decision,
            shown: decision.limits.iter().collect(),
        }
    }

    /// Without other entities' ids and figures. The wait is still the whole decision's.
    pub fn for_end_user(decision: &'a Decision, entity: &str) -> Self {
        Self {
            decision,
            shown: decision
                .limits
                .iter()
                .filter(|limit| *limit.entity == *entity)
                .collect(),
        }
    }

    /// 200, whatever the decision.
    pub fn checked(&self) -> Outcome {
        reply::json(200, &self.body())
    }

    /// 201 or 429.
    pub fn acquired(&self) -> Outcome {
        let response = if self.decision.allowed {
            reply::json(201, &self.body())?
        } else {
            self.refusal()?.into()
        };
        Ok(rate_headers::add(response, self.decision, &self.shown))
    }

    fn refusal(&self) -> Result<Problem, serde_json::Error> {
        let violated = self
            .decision
            .limits
            .iter()
            .filter(|limit| is_violated(limit));
        let names = Vec::from_iter(violated.map(|limit| &*limit.name).collect::<BTreeSet<_>>());
        let longest = self
            .shown
            .iter()
            .filter(|limit| is_violated(limit))
            .max_by_key(|limit| limit.retry_after_ms);
        let cause = match longest {
            Some(LimitStatus {
                name,
                entity,
                resource,
                remaining,
                unit,
                requested,
                ..
            }) => {
                format!(
                    "limit {name:?} of {entity:?} on {resource:?} has {remaining} {unit} left, for {requested} asked"
                )
            }
            None => "a shared limit is used up".into(),
        };
        let detail = format!("{cause}: retry in {} s", retry_after_s(self.decision));
        Ok(Problem::new(429, "quota-exceeded", detail)
            .with_members(serde_json::to_value(self.body())?)
            .with_members(json!({ "violated-policies": names })))
    }

    fn body(&self) -> Body<'a> {
        let Decision {
            allowed,
            degraded,
            retry_after_ms,
            checked_at,
            policy_revision,
            lease_expires_at,
            replayed,
            ..
        } = *self.decision;
        let lease = self.decision.lease.as_deref();
        let limits = self.shown.iter().copied().map(Row::from).collect();
        Body {
            allowed,
            degraded,
            retry_after_ms,
            checked_at,
            policy_revision,
            lease,
            lease_expires_at,
            replayed,
            limits,
        }
    }
}

impl<'a> From<&'a LimitStatus> for Row<'a> {
    fn from(limit: &'a LimitStatus) -> Self {
        Self {
            entity: &limit.entity,
            resource: &limit.resource,
            name: &limit.name,
            source: limit.source,
            unit: &limit.unit,
            capacity: limit.capacity,
            requested: limit.requested,
            remaining: limit.remaining,
            exceeded: limit.exceeded,
            soft: limit.soft,
            bypassed: limit.bypassed,
            retry_after_ms: limit.retry_after_ms,
            resets_at: limit.resets_at,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(entity: &str, name: &str, remaining: i64, retry_after_ms: u64) -> LimitStatus {
        LimitStatus {
            entity: entity.parse().unwrap(),
            resource: Id::default_resource(),
            name: name.parse().unwrap(),
            source: Source::Top,
            unit: Name::requests(),
            capacity: 60,
            requested: 1,
            remaining,
            exceeded: retry_after_ms > 0,
            soft: false,
            bypassed: false,
            retry_after_ms,
            resets_at: None,
            full_in_ms: 60_000,
            window_ms: 60_000,
        }
    }

    fn decide(limits: Vec<LimitStatus>) -> Decision {
        let retry_after_ms = limits
            .iter()
            .filter(|l| !l.soft)
            .map(|l| l.retry_after_ms)
            .max()
            .unwrap_or(0);
        let allowed = retry_after_ms == 0;
        Decision {
            allowed,
            degraded: false,
            retry_after_ms,
            checked_at: Time::default(),
            policy_revision: 1,
            limits,
            ..Decision::default()
        }
    }

    #[test]
    fn an_end_user_gets_the_true_wait_and_nothing_else_of_the_parent() {
        let parent = LimitStatus {
            capacity: 7777,
            ..limit("acme", "rpm", -4242, 9500)
        };
        let decision = decide(vec![limit("ip:192.0.2.1", "rpm", 5, 0), parent]);
        let reply = Answer::for_end_user(&decision, "ip:192.0.2.1")
            .acquired()
            .unwrap();
        assert_eq!(reply.headers()["retry-after"], "10");
        assert_eq!(reply.headers()["x-ratelimit-remaining"], "5");
        let everything = format!("{reply:?}");
        for secret in ["acme", "7777", "4242"] {
            assert!(!everything.contains(secret), "{everything}");
        }
    }

    #[test]
    fn each_name_stands_once_for_its_tightest_limit_and_debt_shows_as_zero() {
        let decision = decide(vec![
            limit("key", "rpm", 0, 1000),
            limit("org", "rpm", -3, 4000),
        ]);
        let reply = Answer::whole(&decision).acquired().unwrap();
        assert_eq!(reply.headers()["ratelimit"], r#""rpm";r=0;t=4;a=0;w=4"#);
        assert!(reply.body().contains(r#""violated-policies":["rpm"]"#));
    }

    #[test]
    fn a_soft_limit_is_neither_violated_nor_the_tightest() {
        let soft = LimitStatus {
            soft: true,
            ..limit("key", "trial", -9, 50_000)
        };
        let reply = Answer::whole(&decide(vec![soft.clone(), limit("key", "rpm", 59, 0)]))
            .acquired()
            .unwrap();
        assert_eq!(reply.headers()["x-ratelimit-remaining"], "59");
        let reply = Answer::whole(&decide(vec![soft, limit("key", "rpm", 0, 1000)]))
            .acquired()
            .unwrap();
        assert_eq!(reply.headers()["x-ratelimit-reset"], "1");
        assert!(reply.body().contains(r#""violated-policies":["rpm"]"#));
    }

    #[test]
    fn the_largest_figures_and_the_most_names_still_make_small_valid_headers() {
        let huge = |n| LimitStatus {
            capacity: u64::MAX,
            full_in_ms: u64::MAX,
            window_ms: u64::MAX,
            ..limit("key", &format!("n{n:063}"), i64::MAX, 0)
        };
        let reply = Answer::whole(&decide((0..512).map(huge).collect()))
            .acquired()
            .unwrap();
        let fields = ["ratelimit", "ratelimit-policy"]
            .map(|name| reply.headers()[name].to_str().unwrap())
            .join(", ");
        assert!(fields.len() < 8000, "{}", fields.len());
        let numbers: BTreeSet<_> = fields
            .split([';', ','])
            .filter_map(|part| Some(part.split_once('=')?.1))
            .collect();
        assert_eq!(numbers, ["999999999999999"].into());
    }
}
