//! A chart's upright axis: round steps that take in 0 and every value.

use std::ops::RangeInclusive;

use weir_api::Amount;
use weir_rules::Quantity;
use weir_words::grouped;

/// About how many steps the axis has.
const STEPS: f64 = 4.0;

const SUFFIXES: [&str; 6] = ["", "K", "M", "B", "T", "Q"];

/// One step is `digit` times ten to the `power`.
pub(super) struct Scale {
    digit: i128,
    power: i32,
    steps: RangeInclusive<i128>,
}

impl Scale {
    /// No step is finer than the values are, so a count has no fractions.
    pub fn of(values: &[Amount]) -> Self {
        let floats = || values.iter().map(|value| value.approximate());
        let low = floats().fold(0.0, f64::min);
        let high = floats().fold(0.0, f64::max);
        let places = values.iter().map(|value| value.quantity().places()).max();
        let mut power = -i32::from(places.unwrap_or(0));
        let digit = loop {
            let fits = |digit: &i128| size(*digit, power) * STEPS >= high - low;
            match [1, 2, 5].into_iter().find(fits) {
                Some(digit) => break digit,
                None => power += 1,
            }
        };
        let lowest = (low / size(digit, power)).floor() as i128;
        let highest = (high / size(digit, power)).ceil() as i128;
        Self {
            digit,
            power,
            steps: lowest..=highest.max(lowest + 1),
        }
    }

    /// How far down the chart a value is, in percent.
    pub fn depth(&self, value: f64) -> f64 {
        let lowest = *self.steps.start() as f64;
        let highest = *self.steps.end() as f64;
        100.0 * (highest - value / size(self.digit, self.power)) / (highest - lowest)
    }

    /// Each gridline's depth and label.
    pub fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        self.steps.clone().map(|step| {
            let digits = step * self.digit;
            (
                self.depth(size(digits, self.power)),
                short(digits, self.power),
            )
        })
    }
}

fn size(digits: i128, power: i32) -> f64 {
    digits as f64 * 10_f64.powi(power)
}

/// `1.5K`, `20M` or `0.05`.
fn short(digits: i128, power: i32) -> String {
    let thousands = (1..SUFFIXES.len())
        .take_while(|thousands| size(digits.abs(), power - 3 * *thousands as i32) >= 1.0)
        .count();
    let power = power - 3 * thousands as i32;
    let steps = digits * 10_i128.pow(power.max(0).unsigned_abs());
    let number = Quantity::of_steps(steps, power.min(0).unsigned_abs() as u8);
    grouped(number) + SUFFIXES[thousands]
}

#[cfg(test)]
mod tests {
    use super::Scale;

    fn labels(values: &[&str]) -> String {
        let values = Vec::from_iter(values.iter().map(|value| value.parse().unwrap()));
        Vec::from_iter(Scale::of(&values).ticks().map(|(_, label)| label)).join(" ")
    }

    #[test]
    fn an_axis_has_round_steps_that_take_in_every_value() {
        assert_eq!(labels(&[]), "0 1");
        assert_eq!(labels(&["2"]), "0 1 2");
        assert_eq!(labels(&["7", "1730"]), "0 500 1K 1.5K 2K");
        assert_eq!(labels(&["0.013"]), "0 0.005 0.01 0.015");
        assert_eq!(labels(&["-3", "12"]), "-5 0 5 10 15");
        assert_eq!(labels(&["41000000"]), "0 20M 40M 60M");
    }
}
