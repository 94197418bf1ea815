//! Comparing answers with what a step expects.

use std::{collections::BTreeMap, fmt::Display};

use serde::Serialize;
use serde_json::Value;
use weir_api::{Amount, ErrorCode, Problem, Standing};
use weir_rules::{Name, Period, Time};

use crate::step::{Acquire, Balance, Placed, Step};

/// An expectation that did not hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Unmet {
    pub line: usize,
    pub column: usize,
    /// On the virtual clock.
    pub at: Time,
    pub expected: String,
    pub got: String,
}

impl Unmet {
    pub(crate) fn new<T>(
        place: &Placed<T>,
        at: Time,
        expected: impl Display,
        got: impl Display,
    ) -> Self {
        Self {
            line: place.line,
            column: place.column,
            at,
            expected: expected.to_string(),
            got: got.to_string(),
        }
    }
}

/// Whether a call that is not an acquire ended as its step says.
pub(crate) fn outcome(step: &Placed<Step>, at: Time, problem: Option<&Problem>) -> Option<Unmet> {
    let got = problem.map_or("success".into(), describe);
    match (&step.value.refused, problem) {
        (None, None) => None,
        (None, Some(_)) => Some(Unmet::new(step, at, "success", got)),
        (Some(codes), Some(problem)) if is_among(problem, &codes.value) => None,
        (Some(codes), _) => Some(Unmet::new(codes, at, either(&codes.value), got)),
    }
}

pub(crate) fn balance(expected: &Balance, at: Time, limits: &[Standing]) -> Vec<Unmet> {
    let compare = |name: &Name, amount: &Placed<Amount>, what, figure: fn(&Standing) -> Amount| {
        let got = match limits.iter().find(|limit| limit.name == *name).map(figure) {
            Some(got) if got == amount.value => return None,
            Some(got) => got.to_string(),
            None => no_such_limit(limits.iter().map(|limit| &limit.name)),
        };
        let expected = format!("{} {what} of {name}", amount.value);
        Some(Unmet::new(amount, at, expected, got))
    };
    let remaining = expected.remaining.iter();
    let credits = expected.credits.iter();
    remaining
        .filter_map(|(name, amount)| compare(name, amount, "remaining", |limit| limit.remaining))
        .chain(credits.filter_map(|(name, amount)| {
            compare(name, amount, "in credit", |limit| {
                limit.credits.unwrap_or_default()
            })
        }))
        .collect()
}

/// The path of a null in the patch that removes nothing. The API allows one, so a misspelt name would go unnoticed.
pub(crate) fn idle_removal(patch: &Value, record: &Value) -> Option<String> {
    patch.as_object()?.iter().find_map(|(key, value)| {
        if value.is_null() {
            return record.get(key).is_none().then(|| key.clone());
        }
        idle_removal(value, &record[key]).map(|path| format!("{key}.{path}"))
    })
}

/// The answers to the requests of one acquire step.
pub(crate) struct Tally<'a> {
    step: &'a Placed<Step>,
    expected: &'a Acquire,
    admitted: u32,
    /// For each limit that an answer has listed, how many admitted requests exceeded it.
    exceeded: BTreeMap<Name, u32>,
    first_refusal: Option<String>,
    /// Of the first request that was refused in another way than expected.
    wrong_refusal: Option<Unmet>,
    wrong_wait: Option<Unmet>,
}

impl<'a> Tally<'a> {
    pub fn new(step: &'a Placed<Step>, expected: &'a Acquire) -> Self {
        Self {
            step,
            expected,
            admitted: 0,
            exceeded: BTreeMap::new(),
            first_refusal: None,
            wrong_refusal: None,
            wrong_wait: None,
        }
    }

    pub fn admit(&mut self, limits: &[Standing]) {
        self.admitted += 1;
        // A parent's limit may have the same name, and the request counts once.
        let mut by_name = BTreeMap::<&Name, u32>::new();
        for limit in limits {
            *by_name.entry(&limit.name).or_default() |= u32::from(limit.exceeded);
        }
        for (name, exceeded) in by_name {
            *self.exceeded.entry(name.clone()).or_default() += exceeded;
        }
    }

    /// Only a 429 has a wait, and only that and a 402 have limits.
    pub fn refuse(&mut self, at: Time, problem: &Problem, limits: &[Standing], wait_ms: u64) {
        for limit in limits {
            self.exceeded.entry(limit.name.clone()).or_default();
        }
        let refusing = limits.iter().filter(|limit| limit.refuses());
        let refusing = Vec::from_iter(refusing.map(|limit| &*limit.name));
        let got = match refusing[..] {
            [] => describe(problem),
            _ => format!("{} by {}", problem.code, refusing.join(" and ")),
        };
        if self.wrong_refusal.is_none() {
            self.wrong_refusal = self.wrong_kind(at, problem, &refusing, &got);
        }
        if self.first_refusal.is_some() {
            return;
        }
        if let Some(wait) = &self.expected.retry_after
            && wait.value.millis().unsigned_abs() != wait_ms
        {
            let got = match wait_ms {
                0 => format!("no wait, with {got}"),
                _ => length(wait_ms),
            };
            let expected = format!("a wait of {}", wait.value);
            self.wrong_wait = Some(Unmet::new(wait, at, expected, got));
        }
        self.first_refusal = Some(got);
    }

    fn wrong_kind(
        &self,
        at: Time,
        problem: &Problem,
        refusing: &[&str],
        got: &str,
    ) -> Option<Unmet> {
        match (&self.step.value.refused, &self.expected.by) {
            (Some(codes), _) if !is_among(problem, &codes.value) => {
                Some(Unmet::new(codes, at, either(&codes.value), got))
            }
            (_, Some(by)) if !refusing.contains(&&*by.value) => {
                let expected = format!("a refusal by {}", by.value);
                Some(Unmet::new(by, at, expected, got))
            }
            (None, _) if refusing.is_empty() => {
                Some(Unmet::new(self.step, at, "a limit's decision", got))
            }
            _ => None,
        }
    }

    /// `at` is the time of the last request.
    pub fn finish(self, at: Time) -> Vec<Unmet> {
        let mut unmet = vec![];
        let admitted = &self.expected.admitted;
        if self.admitted != admitted.value {
            let expected = format!(
                "{} of {} admitted",
                admitted.value, self.expected.repeat.times
            );
            let got = match self.first_refusal {
                Some(refusal) => format!("{} (first refusal: {refusal})", self.admitted),
                None => self.admitted.to_string(),
            };
            unmet.push(Unmet::new(admitted, at, expected, got));
        }
        // If all should have been admitted, the count has said all there is to say.
        if admitted.value < self.expected.repeat.times {
            unmet.extend(self.wrong_refusal.or(self.wrong_wait));
        }
        for (name, count) in &self.expected.exceeded {
            let got = match self.exceeded.get(name) {
                Some(got) if *got == count.value => continue,
                Some(got) => got.to_string(),
                None => no_such_limit(self.exceeded.keys()),
            };
            let expected = format!("{} to exceed {name}", count.value);
            unmet.push(Unmet::new(count, at, expected, got));
        }
        unmet
    }
}

fn is_among(problem: &Problem, codes: &[ErrorCode]) -> bool {
    problem
        .error_code()
        .is_some_and(|code| codes.contains(&code))
}

fn either(codes: &[ErrorCode]) -> String {
    Vec::from_iter(codes.iter().map(|code| code.as_str())).join(" or ")
}

fn describe(problem: &Problem) -> String {
    format!("{}: {}", problem.code, problem.detail.replace('\n', "; "))
}

fn no_such_limit<'a>(names: impl Iterator<Item = &'a Name>) -> String {
    let names = Vec::from_iter(names.map(|name| &**name));
    match names[..] {
        [] => "no limits at all".into(),
        _ => format!("no such limit, only {}", names.join(", ")),
    }
}

/// As a step would state it.
fn length(millis: u64) -> String {
    let text = format!("{millis}ms");
    text.parse()
        .map_or(text, |period: Period| period.to_string())
}
