//! Capacities and rates, read from their text in the decimal places of their unit.

use weir_rules::{Invalid, MAX_AMOUNT, Name, Quantity, Rate};

use crate::walk::At;

/// How many more places than its unit a rate's amount may have.
const EXTRA_RATE_PLACES: u8 = 3;

/// What a limit counts.
pub(crate) struct Unit {
    pub name: Name,
    pub places: u8,
}

impl Unit {
    pub fn capacity(&self, at: At) -> Option<Quantity> {
        warn_of_thousands(&at);
        at.scalar("a number", |text| {
            self.check_spelling(text)?;
            let quantity: Quantity = text.parse()?;
            if self.places == 0 {
                return self.whole(text, quantity);
            }
            let named = |problem| Invalid(format!("an amount of {} {problem}", self.name));
            quantity.amount(self.places).map_err(named)?;
            Ok(quantity)
        })
    }

    /// One of `alert_below`.
    pub fn amount_left(&self, at: At) -> Option<Quantity> {
        if at.text().is_some_and(|text| text.ends_with('%')) {
            at.refuse("alert_below takes amounts left: for a percentage used, use alert_at");
            return None;
        }
        self.capacity(at)
    }

    pub fn rate(&self, at: At) -> Option<Rate> {
        warn_of_thousands(&at);
        at.scalar("a single value", |text| {
            let rate: Rate = text.parse()?;
            let not_a_rate = |cause| Invalid::value(text, format_args!("is not a rate: {cause}"));
            let amount = amount_in(text);
            self.check_spelling(amount).map_err(not_a_rate)?;
            let most = self.places + EXTRA_RATE_PLACES;
            if rate.amount.places() > most {
                let cause = Invalid::value(amount, format_args!("has more than {most} decimals"));
                return Err(not_a_rate(cause));
            }
            Ok(rate)
        })
    }

    /// JSON encoders write small fractions with an exponent, so a unit with places takes one.
    fn check_spelling(&self, number: &str) -> Result<(), Invalid> {
        if self.places == 0 && number.contains(['e', 'E', '-']) {
            let problem = "is not a number: write digits only, as in 1500 or 0.5";
            return Err(Invalid::value(number, problem));
        }
        Ok(())
    }

    fn whole(&self, text: &str, quantity: Quantity) -> Result<Quantity, Invalid> {
        let Self { name, .. } = self;
        let problem = match quantity.steps(0) {
            Some(whole) if whole <= MAX_AMOUNT.into() => return Ok(Quantity::of_steps(whole, 0)),
            Some(_) => "is more than 10^15".into(),
            None if *name == Name::requests() => "is not a whole number".into(),
            None => format!(
                "is not a whole number, and decimals gives {name} no places: for fractions, \
                 write decimals: {{ {name}: 6 }} at the top of the policy"
            ),
        };
        Err(Invalid::value(text, problem))
    }
}

/// A capacity, or the part of a rate before its period.
fn amount_in(text: &str) -> &str {
    text.split('/').next().unwrap_or_default().trim()
}

/// Much of the world writes ten thousand as `10.000`, which here is ten.
fn warn_of_thousands(at: &At) {
    let amount = amount_in(at.text().unwrap_or_default());
    if let Some(whole) = amount
        .strip_suffix(".000")
        .filter(|whole| whole.len() <= 3 && !whole.starts_with('0'))
    {
        at.warn(format_args!(
            "{amount} is read as {whole}: write {whole}000 if the point marks thousands"
        ));
    }
}
