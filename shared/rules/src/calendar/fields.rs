//! Checks a cron's fields against cronsim's syntax. croner accepts more, and its errors do not name the field.

pub(super) struct Field {
    name: &'static str,
    low: usize,
    high: usize,
    /// Names for the values from `low` up.
    names: &'static [&'static str],
}

const MONTHS: [&str; 12] = [
    "JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC",
];
const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

pub(super) const FIELDS: [Field; 5] = [
    Field {
        name: "minute",
        low: 0,
        high: 59,
        names: &[],
    },
    Field {
        name: "hour",
        low: 0,
        high: 23,
        names: &[],
    },
    Field {
        name: "day",
        low: 1,
        high: 31,
        names: &[],
    },
    Field {
        name: "month",
        low: 1,
        high: 12,
        names: &MONTHS,
    },
    Field {
        name: "weekday",
        low: 0,
        high: 7,
        names: &WEEKDAYS,
    },
];

/// A weekday field with each range that ends on Sunday in numbers, as `6-7` for `SAT-SUN`. It is never longer.
pub(super) fn with_sunday_as_seven(weekdays: &str) -> String {
    let [.., field] = &FIELDS;
    let renumbered = |term: &str| {
        let (span, step) = term.split_at(term.find('/').unwrap_or(term.len()));
        let span = span.to_ascii_uppercase();
        let (first, last) = span.split_once('-')?;
        let first = field.value(first).ok()?;
        (first > 0 && field.value(last) == Ok(0)).then(|| format!("{first}-7{step}"))
    };
    let terms: Vec<_> = weekdays
        .split(',')
        .map(|term| renumbered(term).unwrap_or_else(|| term.into()))
        .collect();
    terms.join(",")
}

impl Field {
    /// The upper-case `text` in a form that croner reads as cronsim would, or what is wrong with it.
    pub fn read(&self, text: &str) -> Result<String, String> {
        if text == "*" {
            return Ok(text.into());
        }
        let terms: Result<Vec<_>, _> = text.split(',').map(|term| self.term(term)).collect();
        terms
            .map(|terms| terms.join(","))
            .map_err(|problem| format!("in the {} field, {problem}", self.name))
    }

    fn term(&self, term: &str) -> Result<String, String> {
        if self.name == "weekday" {
            if let Some(weekday) = term.strip_suffix('L') {
                number(weekday).ok_or("L must follow a number, as in 5L for the last Friday")?;
                return Ok(format!("{}L", self.value(weekday)?));
            }
            if let Some((weekday, nth)) = term.split_once('#') {
                let nth = number(nth).filter(|nth| (1..=5).contains(nth));
                let nth =
                    nth.ok_or("# must be followed by 1 to 5, as in MON#2 for the second Monday")?;
                return Ok(format!("{}#{nth}", self.value(weekday)?));
            }
        }
        let (span, step) = term
            .split_once('/')
            .map_or((term, None), |(span, step)| (span, Some(step)));
        let stride = step.map_or(Some(1), number).filter(|stride| *stride > 0);
        let stride = stride.ok_or("/ must be followed by a step of 1 or more, as in */5")?;
        let (first, last) = match span.split_once('-') {
            Some((first, last)) => (self.value(first)?, self.value(last)?),
            None if span == "*" => (self.low, self.high),
            None if self.name == "day" && matches!(span, "L" | "LW") => return Ok(span.into()),
            None if step.is_some() => (self.value(span)?, self.high),
            None => return Ok(self.value(span)?.to_string()),
        };
        if first > last {
            let hint = if self.name == "weekday" {
                ": split it after Sunday, as in FRI-SUN,MON"
            } else {
                ""
            };
            return Err(format!("the range {span} runs backwards{hint}"));
        }
        Ok(format!("{first}-{last}/{}", stride.min(self.high + 1)))
    }

    fn value(&self, text: &str) -> Result<usize, String> {
        let Self {
            low, high, names, ..
        } = *self;
        let named = names
            .iter()
            .position(|name| *name == text)
            .map(|index| low + index);
        named.or_else(|| number(text)).filter(|value| (low..=high).contains(value)).ok_or_else(|| match names {
            _ if text.is_empty() => "a value is missing".into(),
            _ if text == "?" => "write * in place of ?".into(),
            [first, .., last] => {
                format!("{text:?} is not a number from {low} to {high} or a name from {first} to {last}")
            }
            _ => format!("{text:?} is not a number from {low} to {high}"),
        })
    }
}

fn number(text: &str) -> Option<usize> {
    (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| text.parse().unwrap_or(usize::MAX))
}
