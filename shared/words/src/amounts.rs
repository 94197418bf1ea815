//! Amounts as a person types them: `tokens=500 usd=0.25`.

use weir_api::{Amount, UnitAmounts};
use weir_rules::Invalid;

/// Only the server knows how many decimal places a unit has, so it checks that.
pub fn parse_amounts(words: impl IntoIterator<Item: AsRef<str>>) -> Result<UnitAmounts, Invalid> {
    let mut amounts = UnitAmounts::new();
    for word in words {
        let (unit, amount) = parse_amount(word.as_ref()).map_err(Invalid)?;
        if amounts.insert(unit.parse()?, amount).is_some() {
            return Err(Invalid(format!("the unit {unit:?} is given twice")));
        }
    }
    Ok(amounts)
}

pub fn parse_amount(word: &str) -> Result<(&str, Amount), String> {
    let wrong = format!("{word:?} is not UNIT=AMOUNT, such as tokens=500 or usd=0.25");
    let (unit, amount) = word.split_once('=').ok_or(&wrong)?;
    match amount.parse::<Amount>() {
        Ok(amount) if amount.quantity().is_negative() => {
            Err(format!("{wrong}: it cannot be negative"))
        }
        Ok(amount) => Ok((unit, amount)),
        Err(cause) => Err(format!("{wrong}: {cause}")),
    }
}
