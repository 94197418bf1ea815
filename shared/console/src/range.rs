//! The range of time that a page covers, chosen by `range` in its query.

use std::{ops::Range, str::FromStr};

use askama::Template;
use weir_api::{RefusalsQuery, RefusalsWindow, UsageQuery, UsageWindow};
use weir_rules::{Invalid, Time, Zone};
use weir_words::local_span;

use crate::failure::Failure;
use crate::link::Link;
use crate::visit::Visit;

/// The default goes by day, since a large namespace's usage is read again for each hour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Preset {
    Day,
    #[default]
    Week,
    ThirtyDays,
    Month,
    LastMonth,
}

/// A preset at one moment and in one zone. It is made of whole windows, and the last may still be running.
#[derive(Clone, Debug, PartialEq)]
pub struct TimeRange {
    pub preset: Preset,
    pub span: Range<Time>,
    pub zone: Zone,
}

/// A link to each preset. Write it into a template as `{{ range.tabs(visit.here())|safe }}`.
#[derive(Template)]
#[template(path = "range.html")]
pub struct RangeTabs {
    chosen: Preset,
    page: Link,
}

impl Preset {
    pub const ALL: [Self; 5] = [
        Self::Day,
        Self::Week,
        Self::ThirtyDays,
        Self::Month,
        Self::LastMonth,
    ];

    /// As a query has it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Day => "24h",
            Self::Week => "7d",
            Self::ThirtyDays => "30d",
            Self::Month => "month",
            Self::LastMonth => "last-month",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Day => "Last 24 hours",
            Self::Week => "Last 7 days",
            Self::ThirtyDays => "Last 30 days",
            Self::Month => "This month",
            Self::LastMonth => "Last month",
        }
    }

    pub fn at(self, now: Time, zone: &Zone) -> TimeRange {
        let last = |count: usize, window: UsageWindow| {
            let current = window.around(now, zone);
            let start = (1..count).fold(current.start, |start, _| {
                window.around(start - 1, zone).start
            });
            start..current.end
        };
        let month = UsageWindow::Month.around(now, zone);
        let span = match self {
            Self::Day => last(24, UsageWindow::Hour),
            Self::Week => last(7, UsageWindow::Day),
            Self::ThirtyDays => last(30, UsageWindow::Day),
            Self::Month => month.start..zone.day_at(now).end,
            Self::LastMonth => UsageWindow::Month.around(month.start - 1, zone),
        };
        TimeRange {
            preset: self,
            span,
            zone: zone.clone(),
        }
    }
}

impl FromStr for Preset {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let found = Self::ALL.into_iter().find(|preset| preset.key() == text);
        found.ok_or_else(|| {
            Invalid::value(
                text,
                "is not a range: use 24h, 7d, 30d, month or last-month",
            )
        })
    }
}

impl TimeRange {
    pub fn of(visit: &Visit<'_>) -> Result<Self, Failure> {
        let preset: Preset = visit.parsed("range")?.unwrap_or_default();
        Ok(preset.at(visit.now, &visit.zone))
    }

    pub fn tabs(&self, page: Link) -> RangeTabs {
        RangeTabs {
            chosen: self.preset,
            page,
        }
    }

    /// `from 2027-03-01 00:00 to 2027-03-08 00:00 Europe/Oslo`.
    pub fn words(&self) -> String {
        local_span(&self.span, &self.zone)
    }

    pub fn window(&self) -> RefusalsWindow {
        match self.preset {
            Preset::Day => RefusalsWindow::Hour,
            _ => RefusalsWindow::Day,
        }
    }

    /// Its hours or days, oldest first.
    pub fn windows(&self) -> Vec<Range<Time>> {
        let around = |at| UsageWindow::from(self.window()).around(at, &self.zone);
        let first = Some(around(self.span.start));
        std::iter::successors(first, |last| {
            (last.end < self.span.end).then(|| around(last.end))
        })
        .collect()
    }

    /// Asks for all usage in the range, by its windows.
    pub fn usage_query(&self) -> UsageQuery {
        UsageQuery {
            window: self.window().into(),
            tz: Some(self.zone.clone()),
            from: Some(self.span.start),
            to: Some(self.span.end),
            ..UsageQuery::default()
        }
    }

    /// Asks for all refusals in the range, and their sums by its windows.
    pub fn refusals_query(&self) -> RefusalsQuery {
        RefusalsQuery {
            window: Some(self.window()),
            tz: Some(self.zone.clone()),
            from: Some(self.span.start),
            to: Some(self.span.end),
            ..RefusalsQuery::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Preset;

    #[test]
    fn presets_are_whole_local_days_across_a_change_of_the_clocks() {
        let now = "2027-03-29T22:30:00Z".parse().unwrap();
        let zone = "Europe/Oslo".parse().unwrap();
        let found = Preset::ALL.map(|preset| {
            let range = preset.at(now, &zone);
            format!("{} from {}", range.windows().len(), range.span.start)
        });
        let expected = [
            "24 from 2027-03-28T23:00:00.000Z",
            "7 from 2027-03-23T23:00:00.000Z",
            "30 from 2027-02-28T23:00:00.000Z",
            "30 from 2027-02-28T23:00:00.000Z",
            "28 from 2027-01-31T23:00:00.000Z",
        ];
        assert_eq!(found, expected);
    }
}
