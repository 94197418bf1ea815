//! From the quantities that a caller sends to the amounts that it is charged.

use serde::{Deserialize, Serialize};
use weir_rules::{Amounts, Decimals, Invalid, MAX_PRICES, Name, PriceList, Quantities, places_of};

use crate::catalog::Chain;

/// The prices and decimal places that a call was admitted at.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pricing {
    pub decimals: Decimals,
    /// Each different list, with the positions of the requests that have it.
    lists: Vec<(PriceList, Vec<u8>)>,
}

impl Pricing {
    pub fn add(&mut self, request: u8, prices: &PriceList) -> Result<(), Invalid> {
        match self.lists.iter_mut().find(|(list, _)| list == prices) {
            Some((_, requests)) => requests.push(request),
            None if prices.count() > 0 => self.lists.push((prices.clone(), vec![request])),
            None => {}
        }
        match self.lists.iter().map(|(list, _)| list.count()).sum() {
            ..=MAX_PRICES => Ok(()),
            count => Err(Invalid(format!(
                "the requests have {count} prices between them, and the most is {MAX_PRICES}"
            ))),
        }
    }

    pub fn prices_of(&self, request: usize) -> Option<&PriceList> {
        self.lists
            .iter()
            .find(|(_, requests)| requests.contains(&(request as u8)))
            .map(|(list, _)| list)
    }

    /// What a request is charged, given what it `sent`.
    pub fn charged(&self, request: usize, sent: &Amounts) -> Result<Amounts, Invalid> {
        self.prices_of(request).map_or_else(
            || Ok(sent.clone()),
            |prices| prices.add_to(sent, &self.decimals),
        )
    }

    /// Keeps the places that a chain gives these units.
    pub fn learn<'a>(&mut self, chain: &Chain, units: impl Iterator<Item = &'a Name>) {
        self.decimals
            .extend(units.filter_map(|unit| Some((unit.clone(), *chain.decimals().get(unit)?))));
    }

    /// One request's quantities in steps. `field` is what the caller knows them as.
    pub fn steps(
        &self,
        request: usize,
        field: &str,
        quantities: &Quantities,
    ) -> Result<Amounts, Invalid> {
        let mut amounts = Amounts::new();
        for (unit, quantity) in quantities {
            let amount = quantity
                .amount(places_of(&self.decimals, unit))
                .map_err(|problem| match request {
                    0 => Invalid(format!("{field}.{unit}: {problem}")),
                    _ => Invalid(format!("also[{}].{field}.{unit}: {problem}", request - 1)),
                })?;
            amounts.insert(unit.clone(), amount);
        }
        Ok(amounts)
    }
}
