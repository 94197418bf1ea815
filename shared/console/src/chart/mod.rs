//! Amounts over time, as bars in an SVG and as a table.
//!
//! Positions are percentages and there is no `viewBox`, so the bars stretch to any width while the text keeps its size.

mod scale;

use std::ops::Range;

use askama::Template;
use weir_api::{Amount, RefusalsPage, RefusalsWindow};
use weir_rules::Time;
use weir_words::counted;

use crate::format;
use crate::range::TimeRange;
use scale::Scale;

/// The most labels under a chart. A narrow one shows every other.
const MAX_LABELS: usize = 8;

/// How much of its column a bar fills.
const BAR_WIDTH: f64 = 0.7;

/// The least height of a bar that is not 0, in percent.
const LEAST_HEIGHT: f64 = 1.0;

/// Write it into a template as `{{ chart|safe }}`, on a page that links `chart.css`.
#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart {
    unit: String,
    window: &'static str,
    zone: String,
    is_of_refusals: bool,
    ticks: Vec<(Percent, String)>,
    baseline: Percent,
    columns: Vec<Column>,
}

struct Column {
    span: Range<Time>,
    when: String,
    label: Option<Label>,
    amount: Amount,
    /// Why its amount is not the whole of it.
    gap: Option<&'static str>,
    left: Percent,
    width: Percent,
    bar: Bar,
}

struct Label {
    text: String,
    middle: Percent,
    is_minor: bool,
}

struct Bar {
    left: Percent,
    width: Percent,
    top: Percent,
    height: Percent,
}

struct Percent(f64);

impl Chart {
    /// Each amount is added to the window that holds its time. `unit` is what they count, such as `tokens`.
    pub fn new(
        unit: impl ToString,
        range: &TimeRange,
        amounts: impl IntoIterator<Item = (Time, Amount)>,
    ) -> Self {
        let windows = range.windows();
        let mut sums = vec![Amount::default(); windows.len()];
        for (at, amount) in amounts {
            if let Some(index) = windows.iter().position(|window| window.contains(&at)) {
                sums[index] += amount;
            }
        }
        let scale = Scale::of(&sums);
        let (window, long, short) = match range.window() {
            RefusalsWindow::Hour => ("hour", "%a %-d %b, %H:%M", "%H:%M"),
            RefusalsWindow::Day => ("day", "%a %-d %b %Y", "%-d %b"),
        };
        let count = windows.len();
        let width = 100.0 / count as f64;
        let stride = count.div_ceil(MAX_LABELS);
        let column = |(index, (span, amount)): (usize, (Range<Time>, Amount))| {
            let start = range.zone.local(span.start);
            let left = index as f64 * width;
            let from_last = count - 1 - index;
            Column {
                span,
                when: start.strftime(long).to_string(),
                label: from_last.is_multiple_of(stride).then(|| Label {
                    text: start.strftime(short).to_string(),
                    middle: Percent(left + width / 2.0),
                    is_minor: !from_last.is_multiple_of(2 * stride),
                }),
                amount,
                gap: None,
                left: Percent(left),
                width: Percent(width),
                bar: Bar::new(left, width, amount.approximate(), &scale),
            }
        };
        Self {
            unit: unit.to_string(),
            window,
            zone: range.zone.to_string(),
            is_of_refusals: false,
            ticks: scale
                .ticks()
                .map(|(depth, label)| (Percent(depth), label))
                .collect(),
            baseline: Percent(scale.depth(0.0)),
            columns: windows
                .into_iter()
                .zip(sums)
                .enumerate()
                .map(column)
                .collect(),
        }
    }

    /// `page` is the answer to the range's `refusals_query`.
    pub fn of_refusals(range: &TimeRange, page: &RefusalsPage) -> Self {
        let windows = page.windows.iter().flatten();
        let counts = windows.map(|window| (window.start, window.refused.into()));
        let chart = Self {
            is_of_refusals: true,
            ..Self::new("refusals", range, counts)
        };
        if page.truncated {
            // The oldest minute that was reached may have been read only in part.
            chart.known_only(page.from + 1..page.to, "not read")
        } else {
            chart.known_only(page.from..page.to, "no longer kept")
        }
    }

    /// Shades the windows that are not wholly inside `known`, and says `why` of each, so that none reads as 0.
    pub fn known_only(mut self, known: Range<Time>, why: &'static str) -> Self {
        for column in &mut self.columns {
            if column.span.start < known.start || column.span.end > known.end {
                column.gap = Some(why);
            }
        }
        self
    }

    /// For those who cannot see it.
    fn summary(&self) -> String {
        let Self {
            unit, window, zone, ..
        } = self;
        let highest = self.columns.iter().max_by_key(|column| column.amount);
        let highest =
            highest.map(|column| format!(" Highest: {}, {}.", column.when, self.value(column)));
        format!(
            "Bar chart of {unit} by {window}, in {zone}.{} A table of the values follows.",
            highest.unwrap_or_default()
        )
    }

    fn value(&self, column: &Column) -> String {
        let amount = if self.is_of_refusals {
            counted(column.amount, "refusal")
        } else {
            format::amount(column.amount, &self.unit)
        };
        match column.gap {
            None => amount,
            Some(why) if column.amount == Amount::default() => why.into(),
            Some(why) => format!("{amount}, the rest {why}"),
        }
    }
}

impl Bar {
    fn new(left: f64, width: f64, value: f64, scale: &Scale) -> Self {
        let baseline = scale.depth(0.0);
        let least = if value == 0.0 { 0.0 } else { LEAST_HEIGHT };
        let height = (scale.depth(value) - baseline).abs().max(least);
        Self {
            left: Percent(left + width * (1.0 - BAR_WIDTH) / 2.0),
            width: Percent(width * BAR_WIDTH),
            top: Percent(if value < 0.0 {
                baseline
            } else {
                baseline - height
            }),
            height: Percent(height),
        }
    }
}

impl std::fmt::Display for Percent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2}%", self.0)
    }
}
