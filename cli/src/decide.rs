//! `weir acquire`, `check`, `renew`, `settle`, `release`, `record` and `balances`.

mod balances;
mod text;

use std::process::ExitCode;

use weir_api::{
    AcquireBody, AlsoConsumed, ApiRequest, ReleaseBody, RenewBody, Route, SettleBody, SettleReply,
};
use weir_words::parse_amounts;

use crate::args::{AlsoArgs, RequestArgs};
use crate::client::{Admission, Client, Reply, Target};
use crate::exit::{self, Failure};
use crate::output::terminal;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Ask to spend, and be charged if allowed
    #[command(after_help = "Examples:
  weir acquire alice
  weir acquire key-1 chat tokens=500 && ./call-the-model
  weir acquire key-1 chat tokens=500 --also ip:203.0.113.7 chat
  lease=$(weir acquire key-1 chat tokens=500 --json | jq -r .lease)")]
    Acquire {
        #[command(flatten)]
        request: RequestArgs,
        /// How long the lease can be settled [default: 3600, or any longer timeout of its slots]
        #[arg(long, value_name = "SECONDS")]
        lease_ttl: Option<u64>,
        #[command(flatten)]
        idempotency: IdempotencyArgs,
        #[command(flatten)]
        target: Target,
    },
    /// Ask whether a request would be allowed, and charge nothing
    #[command(after_help = "Examples:
  weir check alice
  weir check key-1 chat tokens=500 --stack weir")]
    Check {
        #[command(flatten)]
        request: RequestArgs,
        #[command(flatten)]
        target: Target,
    },
    /// Keep a lease open, and the slots that it holds
    #[command(
        after_help = "Any of a lease's tokens settles it, but only the new one has the new time.

Example:
  lease=$(weir renew \"$lease\" --json | jq -r .lease)"
    )]
    Renew {
        /// The lease that acquire or renew gave
        lease: String,
        #[command(flatten)]
        target: Target,
    },
    /// Correct a lease to what was really spent, and free its slots
    #[command(after_help = "Examples:
  weir settle \"$lease\"
  weir settle \"$lease\" tokens=730
  weir settle \"$lease\" tokens=730 --also --also usd=0.25")]
    #[command(mut_arg("also", |also| also
        .num_args(0..)
        .value_name("UNIT=AMOUNT")
        .help("The totals of the acquire's next --also, if any")))]
    Settle {
        /// The lease that acquire or renew gave
        lease: String,
        /// The true totals. Units left out stay as acquired
        #[arg(value_name = "UNIT=AMOUNT")]
        amounts: Vec<String>,
        #[command(flatten)]
        also: AlsoArgs,
        #[command(flatten)]
        target: Target,
    },
    /// Give back all that a lease took
    #[command(after_help = "Example:\n  weir release \"$lease\"")]
    Release {
        /// The lease that acquire or renew gave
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
        request: RequestArgs,
        #[command(flatten)]
        idempotency: IdempotencyArgs,
        #[command(flatten)]
        target: Target,
    },
    /// Show what an entity has left, on every resource
    Balances(balances::Options),
}

#[derive(clap::Args)]
pub struct IdempotencyArgs {
    /// A repeat with the same key, within 24 hours, is not charged again
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

impl Command {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Acquire {
                request,
                lease_ttl,
                idempotency,
                target,
            } => {
                let body = AcquireBody {
                    lease_ttl_s: lease_ttl,
                    ..request.body()?
                };
                let request = ApiRequest::new(Route::Acquire)
                    .json(&body)?
                    .idempotency_key(idempotency.idempotency_key)?;
                decide(&target, request, false).await
            }
            Self::Check { request, target } => {
                let request = ApiRequest::new(Route::Check).json(&request.body()?)?;
                decide(&target, request, true).await
            }
            Self::Balances(options) => options.run().await.map(|()| ExitCode::SUCCESS),
            Self::Renew { lease, target } => {
                let client = target.connect().await?;
                let request = ApiRequest::new(Route::Renew).json(&RenewBody { lease })?;
                let reply = client.fetch(request).await?;
                print(&client, &reply, &text::renewal(&reply.parse()?))?;
                Ok(ExitCode::SUCCESS)
            }
            Self::Settle {
                lease,
                amounts,
                also,
                target,
            } => {
                let also = also
                    .0
                    .iter()
                    .map(|words| parse_amounts(words).map(|consumed| AlsoConsumed { consumed }));
                let body = SettleBody {
                    lease,
                    consumed: parse_amounts(&amounts)?,
                    also: also.collect::<Result<_, _>>()?,
                };
                let request = ApiRequest::new(Route::Settle).json(&body)?;
                book(&target, request, "Settled").await
            }
            Self::Release { lease, target } => {
                let request = ApiRequest::new(Route::Release).json(&ReleaseBody { lease })?;
                book(&target, request, "Released").await
            }
            Self::Record {
                request,
                idempotency,
                target,
            } => {
                let request = ApiRequest::new(Route::Record)
                    .json(&request.body()?)?
                    .idempotency_key(idempotency.idempotency_key)?;
                book(&target, request, "Recorded").await
            }
        }
    }
}

/// Sends an acquire or a check.
async fn decide(target: &Target, request: ApiRequest, is_check: bool) -> Result<ExitCode, Failure> {
    let client = target.connect().await?;
    let reply = client.send(request).await?;
    let admission = reply.admission()?;
    match &admission {
        Admission::Never(problem) => print(&client, &reply, &text::refusal(problem))?,
        Admission::UsedUp(decision) => print(&client, &reply, &text::used_up(decision, is_check))?,
        Admission::Decided(decision) => {
            print(&client, &reply, &text::decision(decision, is_check))?;
            if decision.degraded {
                let warning = "warning: the store is down, so nothing was checked or charged";
                terminal::eprint_lines([warning.into()])?;
            }
        }
    }
    Ok(exit::allowed_or_refused(admission.is_allowed()))
}

/// Sends a request that books a charge or a refund. `done` is the word for its success.
async fn book(target: &Target, request: ApiRequest, done: &str) -> Result<ExitCode, Failure> {
    let client = target.connect().await?;
    let reply = client.send(request).await?;
    if let Some(problem) = reply.refusal() {
        print(&client, &reply, &text::refusal(&problem))?;
        return Ok(ExitCode::from(exit::REFUSED));
    }
    let reply = reply.success()?;
    let booked: SettleReply = reply.parse()?;
    print(&client, &reply, &text::headline(done, booked.replayed))?;
    Ok(ExitCode::SUCCESS)
}

fn print(client: &Client, reply: &Reply, text: &str) -> Result<(), Failure> {
    if client.json {
        terminal::print_json(&reply.json()?)
    } else {
        terminal::print_fitted(text)
    }
}
