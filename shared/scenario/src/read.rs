//! Reading a file of scenarios. Whatever can be known to be wrong without running it is a mistake here.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};

use weir_api::{BlockBody, ResetBody, TopUpBody};
use weir_document::{At, Fields, Mistakes, nearest};
use weir_rules::{Name, Period, Time};

use crate::step::{Acquire, Action, Balance, LeaseCall, Placed, Repeat, Scenario, Step};
use crate::values::{count, limit_names, patch, period, placed, refusal, request, resource};

const MAX_SCENARIOS: usize = 1000;
const MAX_STEPS: usize = 1000;
const MAX_CALLS: u32 = 100_000;

/// Monday, 1 January 2024, 00:00 UTC: the start of a day, a week, a month and a year.
const DEFAULT_START_MS: i64 = 1_704_067_200_000;

/// A step has exactly one of these keys.
const VERBS: [&str; 13] = [
    "acquire", "balance", "wait", "at", "record", "settle", "release", "renew", "top_up", "reset",
    "block", "unblock", "entity",
];

/// Keys that go with a verb, and are spelt nearly like one.
const NOT_TYPOS: [&str; 3] = ["by", "lease", "set"];

/// A scenario must have one of these keys.
const EXPECTATIONS: [&str; 7] = [
    "admitted",
    "refused",
    "by",
    "retry_after",
    "exceeded",
    "remaining",
    "credits",
];

/// The scenarios of a file, in its order. There is at least one, and each expects something.
pub fn read(bytes: &[u8]) -> Result<Vec<Scenario>, Mistakes> {
    weir_document::read_with(bytes, |file| {
        let Some(named) = file.if_valid(|| file.clone().map::<String, _>(Some)) else {
            return vec![];
        };
        if !(1..=MAX_SCENARIOS).contains(&named.len()) {
            file.refuse(format_args!(
                "this has {} scenarios, and needs 1 to {MAX_SCENARIOS}",
                named.len()
            ));
            return vec![];
        }
        let mut named = Vec::from_iter(named);
        named.sort_by_key(|(_, at)| at.line_and_column());
        let calls = Cell::new(0);
        named
            .into_iter()
            .filter_map(|(name, at)| scenario(name, at, &calls))
            .collect()
    })
}

fn scenario(name: String, at: At, calls: &Cell<u32>) -> Option<Scenario> {
    let reader = RefCell::new(Reader {
        start: None,
        now: Time::from_millis(DEFAULT_START_MS),
        leases: HashMap::new(),
        expects: false,
        calls,
    });
    let step = |at| reader.borrow_mut().step(at);
    let steps = at.if_valid(|| at.clone().short_list(MAX_STEPS, "steps", step))??;
    let reader = reader.into_inner();
    if !reader.expects {
        at.refuse("this scenario expects nothing: add admitted, refused or a balance");
    }
    Some(Scenario {
        name,
        line: at.line_and_column().0,
        start: reader.start?,
        steps,
    })
}

/// What the steps so far have settled.
struct Reader<'a> {
    /// Unknown until the first step, which may be an `at`.
    start: Option<Time>,
    now: Time,
    /// The most leases that each name can stand for.
    leases: HashMap<String, u32>,
    expects: bool,
    /// In the whole file.
    calls: &'a Cell<u32>,
}

impl Reader<'_> {
    /// `None` for a mistake, and for a step that only moves the clock.
    fn step(&mut self, at: At) -> Option<Placed<Step>> {
        let verb = verb_of(&at)?;
        let step = at.record(|fields| {
            self.expects |= EXPECTATIONS.iter().any(|key| fields.has(key));
            let subject = fields.get(verb)?;
            if verb == "at" {
                self.go_to(subject);
                return None;
            }
            self.start.get_or_insert(self.now);
            if verb == "wait" {
                let wait = period(subject.clone())?;
                self.move_to(self.now + wait.millis(), &subject);
                return None;
            }
            self.call(verb, subject, fields)
        });
        step.map(|step| Placed::new(&at, step))
    }

    fn go_to(&mut self, at: At) {
        let Some(time) = at.clone().parse::<Time>() else {
            return;
        };
        if self.start.is_some() && time < self.now {
            let now = self.now;
            return at.refuse(format_args!(
                "time cannot run backwards: it is {now} by now"
            ));
        }
        self.start.get_or_insert(time);
        self.move_to(time, &at);
    }

    fn move_to(&mut self, time: Time, at: &At) {
        // Times are held to this range, so one at its edge was beyond it.
        if time == Time::default() || time == Time::END {
            at.refuse("the clock must stay after the start of 1970, and before the year 9999");
        }
        self.now = time;
    }

    /// Every key is asked for before a mistake ends the reading, or the rest would be called unknown.
    fn call(&mut self, verb: &str, subject: At, fields: &mut Fields) -> Option<Step> {
        let at = self.now;
        let takes_key = ["acquire", "record", "top_up"].contains(&verb);
        let key = takes_key.then(|| fields.get("key")).flatten();
        let refused = (verb != "balance").then(|| fields.get("refused")).flatten();
        let key = key.and_then(At::parse);
        let refused = refused.and_then(|at| placed(at, refusal));
        if !["acquire", "record", "settle", "release", "renew"].contains(&verb) {
            self.count_calls(1, &subject);
        }
        let action = match verb {
            "acquire" => Action::Acquire(Box::new(self.acquire(subject, fields)?)),
            "record" => {
                let repeat = self.repeat(&subject, fields);
                Action::Record(request(subject, fields)?, repeat)
            }
            "settle" => {
                let consumed = fields.map("consumed", At::parse);
                self.on_leases(subject, LeaseCall::Settle(consumed))?
            }
            "release" => self.on_leases(subject, LeaseCall::Release)?,
            "renew" => self.on_leases(subject, LeaseCall::Renew)?,
            "top_up" => Action::TopUp(top_up(subject, fields)?),
            "reset" => Action::Reset(ResetBody {
                resource: resource(fields),
                limits: fields.get("limits").and_then(limit_names),
                entity: subject.parse()?,
            }),
            "block" => {
                let length = fields.get("for").and_then(period);
                let until = length.map(|length| at + length.millis());
                Action::Block(block(subject, fields, until))
            }
            "unblock" => Action::Unblock(block(subject, fields, None)),
            "entity" => {
                let set = fields.require("set");
                let id = subject.parse()?;
                let patch = patch(&id, set?);
                Action::Edit(id, patch)
            }
            _ => Action::Balance(balance(subject, fields)?),
        };
        Some(Step {
            at,
            action,
            key,
            refused,
        })
    }

    fn acquire(&mut self, subject: At, fields: &mut Fields) -> Option<Acquire> {
        let repeat = self.repeat(&subject, fields);
        let times = repeat.times;
        let lease = fields.get("lease").and_then(At::parse::<String>);
        self.leases.extend(lease.clone().map(|name| (name, times)));
        let up_to_all = |at: At| placed(at, |at| count(at, 0..=times));
        let expects_refusal = ["refused", "by", "retry_after"]
            .iter()
            .any(|key| fields.has(key));
        let stated = fields.get("admitted").and_then(up_to_all);
        let admitted = stated
            .unwrap_or_else(|| Placed::new(&subject, if expects_refusal { 0 } else { times }));
        if expects_refusal && admitted.value == times {
            subject.refuse("this expects a refusal, and also that every request is admitted");
        }
        Some(Acquire {
            repeat,
            lease,
            admitted,
            by: fields.get("by").and_then(|at| placed(at, At::parse)),
            retry_after: fields.get("retry_after").and_then(|at| placed(at, period)),
            exceeded: by_limit(fields.get("exceeded"), up_to_all),
            body: request(subject, fields)?,
        })
    }

    /// It leaves the clock at the last request.
    fn repeat(&mut self, subject: &At, fields: &mut Fields) -> Repeat {
        let times = fields.get("times").map(|at| count(at, 1..=MAX_CALLS));
        let every = fields.get("every");
        if let (Some(every), None) = (&every, times) {
            every.refuse("every needs times");
        }
        let Some(times) = times.unwrap_or(Some(1)) else {
            // The most, so that no count is refused for exceeding it.
            return Repeat {
                times: MAX_CALLS,
                every_ms: 0,
            };
        };
        let every_ms = every.and_then(period).map_or(0, Period::millis);
        let repeat = Repeat { times, every_ms };
        self.count_calls(times, subject);
        self.move_to(repeat.time_of(times - 1, self.now), subject);
        repeat
    }

    fn on_leases(&mut self, subject: At, call: LeaseCall) -> Option<Action> {
        let name: String = subject.clone().parse()?;
        let Some(leases) = self.leases.get(&name) else {
            subject.refuse(format_args!("no earlier acquire has lease: {name}"));
            return None;
        };
        self.count_calls(*leases, &subject);
        Some(Action::OnLeases(name, call))
    }

    fn count_calls(&self, more: u32, at: &At) {
        let before = self.calls.get();
        self.calls.set(before.saturating_add(more));
        if before <= MAX_CALLS && self.calls.get() > MAX_CALLS {
            at.refuse(format_args!(
                "this takes the file past {MAX_CALLS} calls, which is the most"
            ));
        }
    }
}

fn verb_of(step: &At) -> Option<&'static str> {
    let keys = step.if_valid(|| step.clone().map::<String, _>(Some))?;
    // In a policy a blank counts as left out. Here that would drop an expectation unnoticed.
    if let Some(blank) = keys.values().find(|value| value.is_null()) {
        blank.refuse("this has no value");
        return None;
    }
    match Vec::from_iter(VERBS.into_iter().filter(|verb| keys.contains_key(*verb)))[..] {
        [verb] => return Some(verb),
        [] => refuse_without_verb(step, &keys),
        [one, other, ..] => step.refuse(format_args!("{one} and {other} must be separate steps")),
    }
    None
}

fn refuse_without_verb(step: &At, keys: &BTreeMap<String, At>) {
    let typo = keys
        .iter()
        .filter(|(key, _)| !NOT_TYPOS.contains(&key.as_str()))
        .find_map(|(key, at)| Some((key, at, nearest(key, &VERBS)?)));
    match typo {
        Some((key, at, verb)) => at.refuse(format_args!(
            "{key:?} is an unknown key: did you mean {verb:?}?"
        )),
        None => step.refuse(format_args!("a step needs one of {}", VERBS.join(", "))),
    }
}

fn top_up(entity: At, fields: &mut Fields) -> Option<TopUpBody> {
    let limit = fields.require("limit").and_then(At::parse);
    let amount = fields.require("amount").and_then(At::parse);
    Some(TopUpBody {
        resource: resource(fields),
        expires: fields.get("expires").and_then(At::parse),
        entity: entity.parse()?,
        limit: limit?,
        amount: amount?,
    })
}

fn block(entity: At, fields: &mut Fields, until: Option<Time>) -> BlockBody {
    BlockBody {
        entity: entity.parse(),
        resource: resource(fields),
        until,
        reason: None,
    }
}

fn balance(entity: At, fields: &mut Fields) -> Option<Balance> {
    if !fields.has("remaining") && !fields.has("credits") {
        entity.refuse("a balance needs remaining or credits");
    }
    let amount = |at: At| placed(at, At::parse);
    Some(Balance {
        resource: resource(fields),
        remaining: by_limit(fields.get("remaining"), amount),
        credits: by_limit(fields.get("credits"), amount),
        entity: entity.parse()?,
    })
}

/// A figure for each of at least one limit.
fn by_limit<T>(at: Option<At>, read: impl Fn(At) -> Option<T>) -> BTreeMap<Name, T> {
    let Some(at) = at else {
        return BTreeMap::new();
    };
    let figures = at.if_valid(|| at.clone().map(read));
    if figures.as_ref().is_some_and(BTreeMap::is_empty) {
        at.refuse("this names no limit");
    }
    figures.unwrap_or_default()
}
