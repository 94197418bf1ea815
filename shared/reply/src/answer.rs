//! The reply to a decision.

use std::collections::BTreeSet;

use weir_api::header::{self, retry_after_s};
use weir_api::{DecisionReply, ErrorCode, Refusal, Standing};
use weir_rules::{Decision, LimitStatus};

use crate::failure::{Outcome, json};
use crate::response::{WithHeader, problem_json};

const QUOTA_EXCEEDED: &str = "https://iana.org/assignments/http-problem-types#quota-exceeded";

/// A decision, and those of its limits that the caller may see.
pub struct Answer<'a> {
    decision: &'a Decision,
    shown: Vec<&'a LimitStatus>,
}

impl<'a> Answer<'a> {
    pub fn whole(decision: &'a Decision) -> Self {
        Self {
            decision,
            shown: decision.limits.iter().collect(),
        }
    }

    /// Without other entities' ids and figures. The wait is still the whole decision's.
    pub(crate) fn for_end_user(decision: &'a Decision, entity: &str) -> Self {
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
        json(200, &self.body())
    }

    /// 201, 402 or 429.
    pub fn acquired(&self) -> Outcome {
        let mut response = if self.decision.allowed {
            json(201, &self.body())?
        } else {
            let refusal = self.refusal();
            problem_json(refusal.status, &refusal)
        };
        for (name, value) in header::rate_limit(self.decision, &self.shown) {
            response = response.with(name, value);
        }
        Ok(response)
    }

    fn refusal(&self) -> Refusal {
        let violated = self.decision.limits.iter().filter(|limit| limit.refuses());
        let names: BTreeSet<_> = violated.map(|limit| limit.name.clone()).collect();
        let (code, type_uri, title) = match self.decision.is_used_up() {
            true => (ErrorCode::UsedUp, "about:blank", "Payment Required"),
            false => (ErrorCode::QuotaExceeded, QUOTA_EXCEEDED, "Quota Exceeded"),
        };
        Refusal {
            type_uri: type_uri.into(),
            title: title.into(),
            status: code.status(),
            code: code.to_string(),
            detail: self.why_refused(),
            allowed: false,
            retry_after_ms: self.decision.retry_after_ms,
            checked_at: self.decision.checked_at,
            policy_revision: self.decision.policy_revision,
            limits: self.standings(),
            violated_policies: names.into_iter().collect(),
        }
    }

    fn why_refused(&self) -> String {
        let is_used_up = self.decision.is_used_up();
        let longest = self
            .shown
            .iter()
            .filter(|limit| limit.refuses() && limit.is_used_up() == is_used_up)
            .max_by_key(|limit| limit.retry_after_ms);
        let cause = longest.map_or("a shared limit is used up".into(), |limit| shortfall(limit));
        match is_used_up {
            true => format!("{cause}, and does not refill"),
            false => format!("{cause}: retry in {} s", retry_after_s(self.decision)),
        }
    }

    fn body(&self) -> DecisionReply {
        let decision = self.decision;
        DecisionReply {
            allowed: decision.allowed,
            degraded: decision.degraded,
            retry_after_ms: decision.retry_after_ms,
            checked_at: decision.checked_at,
            policy_revision: decision.policy_revision,
            lease: decision.lease.clone(),
            lease_expires_at: decision.lease_expires_at,
            holds_end_at: decision.holds_end_at,
            replayed: decision.replayed,
            limits: self.standings(),
        }
    }

    fn standings(&self) -> Vec<Standing> {
        self.shown.iter().copied().map(Standing::from).collect()
    }
}

fn shortfall(limit: &LimitStatus) -> String {
    let Standing {
        name,
        entity,
        resource,
        unit,
        remaining,
        requested,
        ..
    } = limit.into();
    let state = match limit.locked_until {
        Some(until) => format!("is locked out until {until}"),
        None => format!("has {remaining} {unit} left, for {requested} asked"),
    };
    format!("limit {name:?} of {entity:?} on {resource:?} {state}")
}

#[cfg(test)]
mod tests {
    use weir_rules::{Id, Name, Refill, Source, Time};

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
            refill: Refill::WithTime,
            places: 0,
            shadow: false,
            credits: None,
            locked_until: None,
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
