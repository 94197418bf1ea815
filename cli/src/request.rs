//! A request as the command line gives it: `ENTITY [RESOURCE] [UNIT=AMOUNT]...`.

use weir_rules::{Amounts, Id};

use crate::Failure;

#[derive(clap::Args)]
pub struct Request {
    /// Who spends: a customer, an API key, an address
    pub entity: Id,
    /// The resource [default: default], then what is spent [default: requests=1]
    #[arg(value_name = "RESOURCE | UNIT=AMOUNT")]
    words: Vec<String>,
    /// The resource, for one whose name holds a =
    #[arg(long)]
    resource: Option<Id>,
}

impl Request {
    /// Its JSON is the body of an acquire.
    pub fn parse(&self) -> Result<weir_rules::Request, Failure> {
        let (resource, words) = match (&self.resource, &self.words[..]) {
            (None, [first, rest @ ..]) if !first.contains('=') => (first.parse()?, rest),
            (resource, words) => (resource.clone().unwrap_or_else(Id::default_resource), words),
        };
        Ok(weir_rules::Request::new(
            self.entity.clone(),
            resource,
            amounts(words)?,
        ))
    }
}

pub fn amounts(words: &[String]) -> Result<Amounts, Failure> {
    let mut amounts = Amounts::new();
    for word in words {
        let pair = word
            .split_once('=')
            .and_then(|(unit, amount)| Some((unit, amount.parse().ok()?)));
        let (unit, amount) = pair.ok_or_else(|| {
            format!("{word:?} is not UNIT=AMOUNT with a whole number, such as tokens=500")
        })?;
        if amounts.insert(unit.parse()?, amount).is_some() {
            return Err(format!("the unit {unit:?} is given twice").into());
        }
    }
    Ok(amounts)
}
