//! Reading the gate's file.

use std::net::IpAddr;

use http::{Method, StatusCode};
use ipnet::IpNet;
use weir_document::{At, Fields, Mistakes};
use weir_rules::{Id, Invalid, MAX_UNITS, Namespace, Quantities, Quantity};

use super::identity::Source;
use super::rule::{Action, Rule};
use super::style::method_of;

const MAX_RULES: usize = 1000;
const MAX_SOURCES: usize = 8;
const MAX_PROXIES: usize = 1000;

/// With a hash after it, it still fits an id.
const MAX_PREFIX_BYTES: usize = 64;

/// A misspelt method would leave its rule unused, and nothing would show it.
const METHODS: &str = "GET HEAD POST PUT PATCH DELETE OPTIONS TRACE CONNECT QUERY \
    PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK REPORT SEARCH PURGE";

pub(super) struct Config {
    pub namespace: Namespace,
    /// In order of fallback.
    pub sources: Vec<Source>,
    pub rules: Vec<Rule>,
    pub no_key: StatusCode,
    pub no_rule: Action,
    /// A concurrency slot stays taken until its timeout, instead of being freed at once.
    pub holds_slots: bool,
}

pub(super) fn read(bytes: &[u8]) -> Result<Config, Mistakes> {
    weir_document::read_with(bytes, |at| at.record(config))
}

fn config(fields: &mut Fields) -> Config {
    let no_key = [
        ("401", StatusCode::UNAUTHORIZED),
        ("403", StatusCode::FORBIDDEN),
    ];
    let no_rule = [
        ("403", Action::Deny(StatusCode::FORBIDDEN)),
        ("404", Action::Deny(StatusCode::NOT_FOUND)),
        ("allow", Action::Free),
    ];
    let concurrent = [("release", false), ("hold", true)];
    let trusted = fields.get("trusted_proxies").map(|at| {
        let network = |at: At| at.scalar("an address or a network", network);
        at.short_list(MAX_PROXIES, "proxies", network)
            .unwrap_or_default()
    });
    Config {
        namespace: fields
            .get("namespace")
            .and_then(At::parse)
            .unwrap_or_default(),
        sources: fields
            .require("entity")
            .and_then(|at| sources(at, trusted.as_deref()))
            .unwrap_or_default(),
        rules: fields
            .require("rules")
            .and_then(|at| at.short_list(MAX_RULES, "rules", |at| at.record(rule)))
            .unwrap_or_default(),
        no_key: fields
            .get("no_key")
            .and_then(|at| one_of(at, no_key))
            .unwrap_or(StatusCode::UNAUTHORIZED),
        no_rule: fields
            .get("no_rule")
            .and_then(|at| one_of(at, no_rule))
            .unwrap_or(Action::Deny(StatusCode::FORBIDDEN)),
        holds_slots: fields
            .get("concurrent")
            .and_then(|at| one_of(at, concurrent))
            .unwrap_or(false),
    }
}

fn one_of<T, const N: usize>(at: At, choices: [(&str, T); N]) -> Option<T> {
    let names = choices.each_ref().map(|(name, _)| *name).join(", ");
    at.scalar("a single value", |text| {
        let chosen = choices.into_iter().find(|(name, _)| *name == text);
        let unknown = || Invalid::value(text, format_args!("is not one of {names}"));
        chosen.map(|(_, value)| value).ok_or_else(unknown)
    })
}

fn network(text: &str) -> Result<IpNet, Invalid> {
    text.parse()
        .or_else(|_| {
            text.parse()
                .map(|address: IpAddr| address.to_canonical().into())
        })
        .map_err(|_| {
            Invalid::value(
                text,
                "is neither an address nor a network such as 10.0.0.0/8",
            )
        })
}

fn sources(at: At, trusted: Option<&[IpNet]>) -> Option<Vec<Source>> {
    let read = |at: At| at.record(|fields| source(fields, &at, trusted));
    let sources = at.if_valid(|| at.clone().short_list(MAX_SOURCES, "sources", read))??;
    let is_address = |source: &Source| matches!(source, Source::Address { .. });
    match sources.split_last() {
        None => at.refuse("list at least one source, such as { from: address }"),
        Some((_, earlier)) if earlier.iter().any(is_address) => {
            at.refuse("every request has an address, so that source must come last");
        }
        Some(_) => {}
    }
    Some(sources)
}

fn source(fields: &mut Fields, at: &At, trusted: Option<&[IpNet]>) -> Option<Source> {
    #[derive(Clone, Copy)]
    enum Kind {
        Header,
        Bearer,
        Address,
    }
    let kinds = [
        ("header", Kind::Header),
        ("bearer", Kind::Bearer),
        ("address", Kind::Address),
    ];
    match fields.require("from").and_then(|at| one_of(at, kinds)) {
        Some(Kind::Header) => {
            let name = fields.require("name").and_then(At::parse);
            let prefix = prefix(fields, "key:");
            let hash = fields.get("hash").and_then(At::boolean).unwrap_or(false);
            Some(Source::Header {
                name: name?,
                prefix,
                hash,
            })
        }
        Some(Kind::Bearer) => Some(Source::Bearer {
            prefix: prefix(fields, "token:"),
        }),
        Some(Kind::Address) => {
            if trusted.is_none_or(<[IpNet]>::is_empty) {
                at.refuse(
                    "this needs trusted_proxies, or every visitor would have the proxy's address",
                );
            }
            Some(Source::Address {
                trusted_proxies: trusted?.to_vec(),
            })
        }
        None => {
            // Whether these belong here depends on `from`, which is already reported.
            for key in ["name", "prefix", "hash"] {
                fields.get(key);
            }
            None
        }
    }
}

fn prefix(fields: &mut Fields, default: &str) -> String {
    let check =
        |text: &str| match text.len() <= MAX_PREFIX_BYTES && !text.contains(char::is_control) {
            true => Ok(text.to_owned()),
            false => Err(Invalid::value(
                text,
                "is over 64 bytes, or has a control character",
            )),
        };
    let stated = fields.get("prefix").and_then(|at| at.scalar("text", check));
    stated.unwrap_or_else(|| default.into())
}

fn rule(fields: &mut Fields) -> Option<Rule> {
    let methods = fields.get("method").and_then(methods);
    let path = fields.require("path").and_then(At::parse);
    let action = if fields.get("free").and_then(At::boolean) == Some(true) {
        for key in ["resource", "consume"] {
            fields.forbid(key, "a free rule charges nothing");
        }
        Action::Free
    } else {
        Action::Charge {
            resource: fields
                .get("resource")
                .and_then(At::parse)
                .unwrap_or_else(Id::default_resource),
            consume: fields.get("consume").map(amounts).unwrap_or_default(),
        }
    };
    Some(Rule {
        methods,
        path: path?,
        action,
    })
}

/// One method, or a list.
fn methods(at: At) -> Option<Vec<Method>> {
    let method = |at: At| {
        at.scalar("a method", |text| {
            let method = method_of(text.as_bytes())?;
            match METHODS.split(' ').any(|known| method == known) {
                true => Ok(method),
                false => Err(Invalid::value(text, "is not a known method")),
            }
        })
    };
    if !at.is_list() {
        return Some(vec![method(at)?]);
    }
    let methods: Vec<_> = at.if_valid(|| at.clone().list(method))??;
    if methods.is_empty() {
        at.refuse("list a method, or leave this out to match them all");
    }
    Some(methods)
}

fn amounts(at: At) -> Quantities {
    let amount = |text: &str| {
        let quantity: Quantity = text.parse()?;
        quantity.amount(quantity.places()).map(|_| quantity)
    };
    let amounts = at.clone().map(|at| at.scalar("an amount", amount));
    if amounts.len() > MAX_UNITS {
        at.refuse(format_args!(
            "this has {} units, and the most is {MAX_UNITS}",
            amounts.len()
        ));
    }
    amounts
}
