//! Numbers, for a person.

use std::fmt::Display;

/// `-1,500` or `1,234.5678`.
pub fn grouped(number: impl Display) -> String {
    let mut text = number.to_string();
    let first_digit = usize::from(text.starts_with('-'));
    let mut position = text.find('.').unwrap_or(text.len());
    while position > first_digit + 3 {
        position -= 3;
        text.insert(position, ',');
    }
    text
}

/// `1 mistake`, `2 mistakes`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = grouped(count);
    let plural = if count == "1" { "" } else { "s" };
    format!("{count} {noun}{plural}")
}

#[cfg(test)]
mod tests {
    use super::grouped;

    #[test]
    fn digits_are_grouped_in_threes_after_the_sign() {
        assert_eq!(
            [0, 999, -999, 1000, -100_000, 1_002_003].map(grouped),
            ["0", "999", "-999", "1,000", "-100,000", "1,002,003"]
        );
        assert_eq!(
            ["0.000001", "-1234.5678"].map(grouped),
            ["0.000001", "-1,234.5678"]
        );
    }
}
