//! `weir acquire`, `check`, `settle`, `release` and `record`.

mod answer;

use std::io::{stderr, stdout};
use std::process::ExitCode;

use http::Method;
use serde_json::json;

use crate::client::Target;
use crate::request::{Request, amounts};
use crate::{Failure, REFUSED, terminal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Ask to spend, and be charged if allowed
    #[command(after_help = "Examples:
  weir acquire alice
  weir acquire key-1 chat tokens=500 && ./call-the-model
  lease=$(weir acquire key-1 chat tokens=500 --json | jq -r .lease)")]
    Acquire {
        #[command(flatten)]
        request: Request,
        /// How long the lease can be settled [default: 3600]
        #[arg(long, value_name = "SECONDS")]
        lease_ttl: Option<u64>,
        #[command(flatten)]
        once: Once,
        #[command(flatten)]
        target: Target,
    },
    /// Ask whether a request would be allowed, and charge nothing
    #[command(after_help = "Examples:
  weir check alice
  weir check key-1 chat tokens=500 --stack weir")]
    Check {
        #[command(flatten)]
        request: Request,
        #[command(flatten)]
        target: Target,
    },
    /// Correct a lease to what was really spent
    #[command(after_help = "Example:\n  weir settle \"$lease\" tokens=730")]
    Settle {
        /// The lease that acquire gave
        lease: String,
        /// The true totals. Units left out stay as acquired
        #[arg(value_name = "UNIT=AMOUNT")]
        amounts: Vec<String>,
        #[command(flatten)]
        target: Target,
    },
    /// Give back all that a lease took
    #[command(after_help = "Example:\n  weir release \"$lease\"")]
    Release {
        /// The lease that acquire gave
        lease: String,
        #[command(flatten)]
        target: Target,
    },
    /// Charge for work already done, whatever the balance
    #[command(
        after_help = "Example:\n  weir record key-1 chat tokens=730 --idempotency-key job-42"
    )]
    Record {
        #[command(flatten)]
        request: Request,
        #[command(flatten)]
        once: Once,
        #[command(flatten)]
        target: Target,
    },
}

#[derive(clap::Args)]
pub struct Once {
    /// A repeat with the same key, within 24 hours, is not charged again
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

pub async fn run(command: Command) -> Result<ExitCode, Failure> {
    let (route, body, key, target) = match command {
        Command::Acquire {
            request,
            lease_ttl,
            once,
            target,
        } => {
            let mut body = json!(request.parse()?);
            if let Some(seconds) = lease_ttl {
                body["lease_ttl_s"] = seconds.into();
            }
            ("acquire", body, once.idempotency_key, target)
        }
        Command::Check { request, target } => ("check", json!(request.parse()?), None, target),
        Command::Settle {
            lease,
            amounts: words,
            target,
        } => (
            "settle",
            json!({"lease": lease, "consumed": amounts(&words)?}),
            None,
            target,
        ),
        Command::Release { lease, target } => ("release", json!({"lease": lease}), None, target),
        Command::Record {
            request,
            once,
            target,
        } => (
            "record",
            json!(request.parse()?),
            once.idempotency_key,
            target,
        ),
    };
    let client = target.connect().await?;
    let headers = Vec::from_iter(key.map(|key| ("Idempotency-Key", key)));
    let reply = client
        .send(Method::POST, route, &[], &headers, body.to_string().into())
        .await?;
    let (refused, body) = if reply.is_refusal() {
        (true, reply.body)
    } else {
        (false, reply.success()?)
    };
    if client.json {
        terminal::write_json(stdout(), &body)?;
    } else {
        terminal::write(stdout(), &answer::text(route, &body)?)?;
    }
    if body["degraded"] == true {
        terminal::write_lines(
            stderr(),
            ["warning: the store is down, so nothing was checked or charged".into()],
        )?;
    }
    Ok(if refused || body["allowed"] == false {
        ExitCode::from(REFUSED)
    } else {
        ExitCode::SUCCESS
    })
}
