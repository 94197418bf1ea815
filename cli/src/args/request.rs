//! A request as the command line gives it: `ENTITY [RESOURCE] [UNIT=AMOUNT]...`.

use weir_api::{AcquireBody, UnitAmounts};
use weir_rules::Id;

use crate::exit::Failure;

#[derive(clap::Args)]
pub struct RequestArgs {
    /// Who spends: a customer, an API key, an address
    pub entity: Id,
    /// The resource [default: default], then what is spent [default: requests=1]
    #[arg(value_name = "RESOURCE | UNIT=AMOUNT")]
    words: Vec<String>,
    /// The resource, for one whose name holds a =
    #[arg(long)]
    resource: Option<Id>,
}

impl RequestArgs {
    pub fn body(&self) -> Result<AcquireBody, Failure> {
        let mut resource = self.resource.clone();
        let mut amounts = &self.words[..];
        if let [first, rest @ ..] = amounts
            && resource.is_none()
            && !first.contains('=')
        {
            resource = Some(first.parse()?);
            amounts = rest;
        }
        Ok(AcquireBody {
            entity: self.entity.clone(),
            resource,
            consume: parse_amounts(amounts)?,
            also: vec![],
            lease_ttl_s: None,
        })
    }
}

pub fn parse_amounts(words: &[String]) -> Result<UnitAmounts, Failure> {
    let mut amounts = UnitAmounts::new();
    for word in words {
        let pair = word
            .split_once('=')
            .and_then(|(unit, amount)| Some((unit, amount.parse::<u64>().ok()?)));
        let (unit, amount) = pair.ok_or_else(|| {
            format!("{word:?} is not UNIT=AMOUNT with a whole number, such as tokens=500")
        })?;
        if amounts.insert(unit.parse()?, amount.into()).is_some() {
            return Err(format!("the unit {unit:?} is given twice").into());
        }
    }
    Ok(amounts)
}
