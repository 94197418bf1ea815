//! What callers ask for, and which buckets the manual says that it reaches.

use weir_rules::Request;

use super::model::{Price, USD};

pub(super) const RESOURCE: &str = "chat";

/// The children of `team`, whose requests count toward its `spend` as well.
pub(super) const TEAM: [&str; 4] = ["kim", "kit", "pam", "pat"];

/// The children of `home`, which has none of the story's limits.
pub(super) const KIDS: [&str; 2] = ["kid0", "kid1"];
pub(super) const HOME: &str = "home";

/// The `entities` of a policy: the team, or else so many keys under `org`.
pub(super) fn family(keys: &[&str]) -> String {
    let (children, parent) = if keys.is_empty() {
        (&TEAM[..], "team")
    } else {
        (keys, "org")
    };
    let children: String = children
        .iter()
        .map(|child| format!(", {child}: {{ parent: {parent} }}"))
        .collect();
    format!("org: {{}}, team: {{ counts_toward: [spend] }}{children}")
}

/// One request and so many tokens, and as much again for `also`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ask {
    pub entity: &'static str,
    pub also: Option<&'static str>,
    pub tokens: u64,
}

/// Entity, resource and unit.
pub(super) type Meter = (&'static str, &'static str, &'static str);

#[derive(Clone, Copy, Debug)]
pub(super) struct Charge {
    pub meter: Meter,
    /// Negative for a refund.
    pub amount: i64,
    pub direct: bool,
}

impl Ask {
    pub const fn new(entity: &'static str, tokens: u64) -> Self {
        Self {
            entity,
            also: None,
            tokens,
        }
    }

    pub fn entities(self) -> impl Iterator<Item = &'static str> {
        [self.entity].into_iter().chain(self.also)
    }

    pub fn requests(self) -> Vec<Request> {
        let consume = || [("tokens".parse().unwrap(), self.tokens)].into();
        self.entities()
            .map(|id| Request::new(id.parse().unwrap(), RESOURCE.parse().unwrap(), consume()))
            .collect()
    }

    /// What an admission takes.
    pub fn cost(self, price: Price) -> Vec<Charge> {
        self.charges(1, self.tokens as i64, price.of(self.tokens))
    }

    /// What a settlement to so many tokens adds.
    pub fn settlement(self, tokens: u64, price: Price) -> Vec<Charge> {
        self.charges(
            0,
            tokens as i64 - self.tokens as i64,
            price.of(tokens) - price.of(self.tokens),
        )
    }

    pub fn release(self, price: Price) -> Vec<Charge> {
        self.charges(-1, -(self.tokens as i64), -price.of(self.tokens))
    }

    /// These amounts, along every path to a bucket.
    fn charges(self, requests: i64, tokens: i64, usd: i64) -> Vec<Charge> {
        let mut charges = vec![];
        for own in self.entities() {
            let above: &[_] = match own {
                _ if TEAM.contains(&own) => &[("team", RESOURCE), ("team", "spend")],
                _ if own.starts_with("key") => &[("org", RESOURCE)],
                _ if KIDS.contains(&own) => &[(HOME, RESOURCE)],
                _ => &[],
            };
            for &(entity, resource) in [(own, RESOURCE)].iter().chain(above) {
                for (unit, amount) in [("requests", requests), ("tokens", tokens), (USD, usd)] {
                    charges.push(Charge {
                        meter: (entity, resource, unit),
                        amount,
                        direct: entity == own,
                    });
                }
            }
        }
        charges
    }
}
