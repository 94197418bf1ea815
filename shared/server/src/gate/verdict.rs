//! What the config makes of a request, before any limit is asked.

use std::net::IpAddr;

use http::{StatusCode, request::Parts};
use weir_rules::{Id, Invalid, Quantities, Visitor};

use super::config::Config;
use super::path;
use super::rule::Action;
use super::style::{Asked, Style};

#[derive(Debug, PartialEq)]
pub(super) enum Verdict<'a> {
    Charge {
        visitor: Visitor,
        resource: &'a Id,
        consume: &'a Quantities,
    },
    Free,
    NoKey,
    NoRule(StatusCode),
}

pub(super) fn judge<'a>(
    config: &'a Config,
    style: Style,
    head: &Parts,
    peer: IpAddr,
) -> Result<Verdict<'a>, Invalid> {
    let (resource, consume) = match action(config, &style.asked(head)?)? {
        Action::Charge { resource, consume } => (resource, consume),
        Action::Free => return Ok(Verdict::Free),
        Action::Deny(status) => return Ok(Verdict::NoRule(*status)),
    };
    for source in &config.sources {
        if let Some(visitor) = source.find(&head.headers, peer)? {
            return Ok(Verdict::Charge {
                visitor,
                resource,
                consume,
            });
        }
    }
    Ok(Verdict::NoKey)
}

/// A request is free only if every reading of it is. The readings that are not free must agree.
fn action<'a>(config: &'a Config, asked: &Asked) -> Result<&'a Action, Invalid> {
    let mut chosen = &Action::Free;
    for segments in path::readings(asked.target)? {
        for method in &asked.methods {
            let rule = config
                .rules
                .iter()
                .find(|rule| rule.matches(method, &segments));
            let action = rule.map_or(&config.no_rule, |rule| &rule.action);
            if *chosen == Action::Free {
                chosen = action;
            } else if *action != Action::Free && action != chosen {
                return Err(Invalid(
                    "servers differ on which route this is: send the path in its plain form, with no method override".into(),
                ));
            }
        }
    }
    Ok(chosen)
}
