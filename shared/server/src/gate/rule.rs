//! Which requests a rule is for, and what it does with them.

use std::str::FromStr;

use http::{Method, StatusCode};
use weir_rules::{Id, Invalid, Quantities};

use super::path;

pub(super) struct Rule {
    /// `None` is every method.
    pub methods: Option<Vec<Method>>,
    pub path: Pattern,
    pub action: Action,
}

#[derive(Debug, PartialEq)]
pub(super) enum Action {
    Charge {
        resource: Id,
        consume: Quantities,
    },
    /// Passes without a key or a charge.
    Free,
    Deny(StatusCode),
}

/// A path such as `/users/*/files/**`.
pub(super) struct Pattern {
    parts: Vec<Part>,
    /// It ends in `**`.
    is_open: bool,
}

enum Part {
    Exactly(String),
    StartingWith(String),
}

impl Rule {
    pub fn matches(&self, method: &Method, segments: &[String]) -> bool {
        // A server answers HEAD by doing the work of GET.
        let covers = |own: &Method| own == method || (own == Method::GET && method == Method::HEAD);
        let has_method = self
            .methods
            .as_ref()
            .is_none_or(|own| own.iter().any(covers));
        has_method && self.path.matches(segments)
    }
}

impl Pattern {
    fn matches(&self, segments: &[String]) -> bool {
        let fits = match self.is_open {
            true => segments.len() >= self.parts.len(),
            false => segments.len() == self.parts.len(),
        };
        fits && self
            .parts
            .iter()
            .zip(segments)
            .all(|(part, segment)| match part {
                Part::Exactly(text) => segment == text,
                Part::StartingWith(text) => segment.starts_with(text),
            })
    }
}

impl FromStr for Pattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let refuse = |problem| Err(Invalid::value(text, problem));
        if !text.starts_with('/') {
            return refuse("does not start with a slash");
        }
        if text.contains(['?', '#']) {
            return refuse("has a query or a fragment, and only the path is matched");
        }
        if text.contains(['{', '}']) || text.contains("/:") {
            return refuse("names a parameter: write * for any one segment");
        }
        if text.contains("//") || path::readings(text.as_bytes())?.len() > 1 {
            return refuse(
                "can be read in several ways: write it without //, ., .., ;, \\ and %2F",
            );
        }
        let closed = text.strip_suffix("/**");
        let mut parts = vec![];
        for segment in closed.unwrap_or(text).split_terminator('/').skip(1) {
            let start = segment.strip_suffix('*');
            let literal = start.unwrap_or(segment);
            if literal.contains('*') {
                return refuse(
                    "has a misplaced *: one may end a segment, and /** may end the path",
                );
            }
            let literal = path::fold(literal.as_bytes());
            parts.push(match start {
                Some(_) => Part::StartingWith(literal),
                None => Part::Exactly(literal),
            });
        }
        Ok(Self {
            parts,
            is_open: closed.is_some(),
        })
    }
}
