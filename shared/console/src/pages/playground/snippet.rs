//! An exchange as code that does the same.

use weir_api::{Route, UnitAmounts};
use weir_words::shell_quoted;

use super::json::{quoted, visible};
use crate::exchanges::{Exchange, Sent};

pub struct Language {
    /// As the address has it.
    pub id: &'static str,
    pub name: &'static str,
    pub write: fn(&str, &Exchange) -> String,
}

pub static LANGUAGES: [Language; 3] = [
    Language {
        id: "curl",
        name: "curl",
        write: curl,
    },
    Language {
        id: "python",
        name: "Python",
        write: python,
    },
    Language {
        id: "typescript",
        name: "TypeScript",
        write: typescript,
    },
];

fn curl(url: &str, exchange: &Exchange) -> String {
    let path = exchange.sent.route().path_in(&exchange.namespace);
    let body = shell_quoted(&visible(&exchange.sent.body()));
    let call = format!("curl -i {url}{path} \\\n  -d {body}");
    match exchange.replies.len() {
        1 => call,
        times => format!("for _ in $(seq {times}); do\n{}\ndone", indent(&call, 2)),
    }
}

fn python(url: &str, exchange: &Exchange) -> String {
    // As keywords, units could clash with the method's options and with Python's own words.
    let call = call(&exchange.sent, "amounts=");
    let (imports, mut work) = match decides(&exchange.sent) {
        true => (
            "Refused, Weir",
            format!(
                "try:\n    decision = {call}\n    print(decision.allowed, decision.limits)\n\
                 except Refused as refusal:\n    print(refusal.status, refusal.retry_after)"
            ),
        ),
        false => ("Weir", call),
    };
    if let times @ 2.. = exchange.replies.len() {
        work = format!("for _ in range({times}):\n{}", indent(&work, 4));
    }
    format!(
        "from weir import {imports}\n\nweir = Weir({}, namespace={})\n{work}",
        quoted(url),
        quoted(&exchange.namespace)
    )
}

fn typescript(url: &str, exchange: &Exchange) -> String {
    let call = call(&exchange.sent, "");
    let (imports, mut work) = match decides(&exchange.sent) {
        true => (
            "Refused, Weir",
            format!(
                "try {{\n  const decision = await {call};\n  console.log(decision.allowed, decision.limits);\n\
                 }} catch (error) {{\n  if (!(error instanceof Refused)) throw error;\n  \
                 console.log(error.status, error.retryAfterMs);\n}}"
            ),
        ),
        false => ("Weir", format!("await {call};")),
    };
    if let times @ 2.. = exchange.replies.len() {
        work = format!(
            "for (let i = 0; i < {times}; i++) {{\n{}\n}}",
            indent(&work, 2)
        );
    }
    format!(
        "import {{ {imports} }} from \"weir-client\";\n\nconst weir = new Weir({{ url: {}, namespace: {} }});\n{work}",
        quoted(url),
        quoted(&exchange.namespace)
    )
}

fn decides(sent: &Sent) -> bool {
    matches!(sent.route(), Route::Acquire | Route::Check)
}

/// The two clients' methods differ only in what goes before the amounts.
fn call(sent: &Sent, before_amounts: &str) -> String {
    let (mut arguments, amounts) = match sent {
        Sent::Request(_, body) => {
            let resource = body.resource.as_deref().unwrap_or("default");
            (vec![quoted(&body.entity), quoted(resource)], &body.consume)
        }
        Sent::Settle(body) => (vec![quoted(&body.lease)], &body.consumed),
        Sent::Release(body) => (vec![quoted(&body.lease)], &UnitAmounts::new()),
    };
    if !amounts.is_empty() {
        let members = amounts
            .iter()
            .map(|(unit, amount)| format!("{}: {amount}", quoted(unit)));
        let members = Vec::from_iter(members).join(", ");
        arguments.push(format!("{before_amounts}{{{members}}}"));
    }
    format!("weir.{}({})", sent.name(), arguments.join(", "))
}

fn indent(code: &str, spaces: usize) -> String {
    Vec::from_iter(code.lines().map(|line| " ".repeat(spaces) + line)).join("\n")
}
