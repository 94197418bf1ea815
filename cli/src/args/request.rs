//! A request as the command line gives it: `ENTITY [RESOURCE] [UNIT=AMOUNT]...`, and the same after each `--also`.

use weir_api::{AcquireBody, AlsoRequest};
use weir_rules::Id;
use weir_words::{parse_amount, parse_amounts};

use super::also::AlsoArgs;
use crate::exit::Failure;

#[derive(clap::Args)]
#[command(mut_arg("also", |also| also
    .num_args(1..)
    .value_name("ENTITY [RESOURCE] [UNIT=AMOUNT]")
    .help("Another request, all or nothing with the first; may be repeated")))]
pub struct RequestArgs {
    /// Who spends: a customer, an API key, an address
    pub entity: Id,
    /// The resource [default: default], then what is spent [default: requests=1]
    #[arg(value_name = "RESOURCE | UNIT=AMOUNT")]
    words: Vec<String>,
    /// The resource, for one whose name holds a =
    #[arg(long)]
    resource: Option<Id>,
    #[command(flatten)]
    also: AlsoArgs,
}

impl RequestArgs {
    pub fn body(&self) -> Result<AcquireBody, Failure> {
        let (resource, amounts) = match &self.resource {
            Some(resource) => (Some(resource.clone()), &self.words[..]),
            None => split_resource(&self.words)?,
        };
        let also = self.also.0.iter().map(|words| also_request(words));
        Ok(AcquireBody {
            entity: self.entity.clone(),
            resource,
            consume: parse_amounts(amounts)?,
            also: also.collect::<Result<_, _>>()?,
            lease_ttl_s: None,
        })
    }
}

fn also_request(words: &[String]) -> Result<AlsoRequest, Failure> {
    let (entity, rest) = words.split_first().ok_or("--also needs an entity")?;
    // Or else a forgotten entity would charge a stranger called "tokens=5".
    if parse_amount(entity).is_ok() {
        return Err(format!("--also starts with an entity, not the amount {entity:?}").into());
    }
    let (resource, amounts) = split_resource(rest)?;
    Ok(AlsoRequest {
        entity: Some(entity.parse()?),
        resource,
        consume: parse_amounts(amounts)?,
    })
}

/// The resource, if the words start with one, and the other words.
fn split_resource(words: &[String]) -> Result<(Option<Id>, &[String]), Failure> {
    match words {
        [first, rest @ ..] if !first.contains('=') => Ok((Some(first.parse()?), rest)),
        _ => Ok((None, words)),
    }
}
