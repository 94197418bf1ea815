//! `weir top-up`.

use serde::Serialize;
use weir_api::{Amount, ApiRequest, ErrorCode, Expires, Route, TopUpBody, TopUpReply};
use weir_rules::{Name, Period};

use super::bucket::BucketArgs;
use crate::args::parse_time;
use crate::client::Target;
use crate::exit::Failure;
use crate::json::Json;
use crate::output::{grouped, terminal};

#[derive(clap::Args)]
#[command(
    after_help = "--expires takes an RFC 3339 time, a UTC date, or a period from now.
Only credit can be taken back, so fill a wallet with --expires never.

Examples:
  weir top-up acme chat --limit daily --amount 500000 --idempotency-key t-47
  weir top-up acme spend --limit budget --amount 19.99 --expires never
  weir top-up acme spend --limit budget --amount 5 --expires 30d
  weir top-up acme spend --limit budget --amount -19.99"
)]
pub struct Options {
    #[command(flatten)]
    bucket: BucketArgs,
    /// The limit to add to
    #[arg(long, value_name = "NAME")]
    limit: Name,
    /// In the limit's unit. Below 0, it takes credit back
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    amount: Amount,
    /// reset [default]; for credit: never, a time or 30d
    #[arg(long, value_name = "WHEN", value_parser = parse_expiry)]
    expires: Option<Expiry>,
    /// A repeat with the same key within 24 hours adds nothing [default: a random one]
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy)]
enum Expiry {
    Stated(Expires),
    /// From now, by the server's clock.
    After(Period),
}

#[derive(Serialize)]
struct TopUpJson {
    #[serde(flatten)]
    reply: Json,
    idempotency_key: String,
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let key = self
            .idempotency_key
            .unwrap_or_else(|| format!("{:032x}", fastrand::u128(..)));
        let mut retry = format!("add --idempotency-key {key:?}");
        let expires = match self.expires {
            None => None,
            Some(Expiry::Stated(expires)) => Some(expires),
            Some(Expiry::After(period)) => {
                // A repeat must name the same instant, and the period would give a later one.
                let at = client.now().await + period.millis();
                retry += &format!(" and make it --expires {at}");
                Some(Expires::At(at))
            }
        };
        let body = TopUpBody {
            entity: self.bucket.entity,
            resource: Some(self.bucket.resource),
            limit: self.limit,
            amount: self.amount,
            expires,
        };
        let request = ApiRequest::new(Route::TopUp)
            .json(&body)?
            .idempotency_key(Some(key.clone()))?;
        let unsure = |cause| format!("{cause}\nTo retry without adding twice, {retry}");
        let reply = client.send(request).await.map_err(unsure)?;
        if reply.status >= 500 || reply.has_code(ErrorCode::InProgress) {
            return Err(unsure(reply.failure()).into());
        }
        if reply.has_code(ErrorCode::KeyReused) && matches!(self.expires, Some(Expiry::After(_))) {
            let why = "Nothing more was added. A period counts from now, so it makes each repeat another request.";
            return Err(format!("{}\n{why}", reply.failure()).into());
        }
        let reply = reply.success()?;
        let topped_up = reply.parse()?;
        let lines = lines(&body, &topped_up);
        let json = TopUpJson {
            reply: reply.json()?,
            idempotency_key: key,
        };
        terminal::print_either(client.json, &json, lines)?;
        terminal::eprint_lines(shortfall(&body, &topped_up))
    }
}

fn shortfall(body: &TopUpBody, reply: &TopUpReply) -> Option<String> {
    let asked = body.amount.quantity();
    let added = reply.added?.quantity();
    let outcome = if asked.is_negative() {
        "taken back: no more credit was left"
    } else {
        "added: the limit holds no more"
    };
    let [added_text, asked_text] = [added, asked].map(|amount| grouped(amount.abs()));
    (added != asked).then(|| format!("warning: only {added_text} of {asked_text} was {outcome}"))
}

fn lines(body: &TopUpBody, reply: &TopUpReply) -> Vec<String> {
    let limit = format!(
        "{} of {:?} on {:?}",
        body.limit, reply.entity, reply.resource
    );
    let asked = body.amount.quantity();
    // The first release gives no figures.
    let added = reply.added.map_or(asked, Amount::quantity);
    let mut amount = grouped(added.abs());
    if added != asked {
        amount += &format!(" of the {} asked", grouped(asked.abs()));
    }
    let credit = match body.expires.unwrap_or_default() {
        _ if asked.is_negative() => None,
        Expires::Reset => None,
        Expires::Never => Some("It is credit that never expires.".into()),
        Expires::At(at) => Some(format!("It is credit until {at}.")),
    };
    let first = match (reply.replayed, asked.is_negative()) {
        (false, false) => format!("Topped up {limit} by {amount}."),
        (false, true) => format!("Took back {amount} from the credit of {limit}."),
        (true, false) => {
            format!("This key has already topped up {limit} by {amount}. Nothing more was added.")
        }
        (true, true) => {
            format!("This key has already taken {amount} from {limit}. Nothing more was taken.")
        }
    };
    let when = if reply.replayed { " then" } else { "" };
    let remaining = reply
        .remaining
        .map(|remaining| format!("Remaining{when}: {}", grouped(remaining)));
    [first].into_iter().chain(credit).chain(remaining).collect()
}

fn parse_expiry(text: &str) -> Result<Expiry, &'static str> {
    match (text.parse(), parse_time(text), text.parse()) {
        (Ok(expires), ..) => Ok(Expiry::Stated(expires)),
        (_, Ok(at), _) => Ok(Expiry::Stated(Expires::At(at))),
        (.., Ok(period)) => Ok(Expiry::After(period)),
        _ => Err(
            "write reset, never, a time such as 2027-06-01T12:00:00Z, a date, or a period such as 30d",
        ),
    }
}
