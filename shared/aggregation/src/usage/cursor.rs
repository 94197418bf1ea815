//! How far a usage query has come.

use std::ops::Range;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use weir_api::{UsageQuery, UsageWindow};
use weir_rules::{Billing, Id, Invalid, Namespace, Time, Zone};
use weir_store::Series;

use super::calendar::Calendar;

const DEFAULT_RANGE: i64 = 31 * Time::DAY;

/// What was asked. A cursor's copy is only compared with the request, so a forged one reaches nothing new.
///
/// It is a tuple because cursors that callers hold have it as a JSON list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Asked(
    Namespace,
    /// The entity.
    Option<Id>,
    /// The resource.
    Option<Id>,
    UsageWindow,
    /// From.
    Option<Time>,
    /// To.
    Option<Time>,
);

impl Asked {
    fn of(namespace: &Namespace, query: &UsageQuery) -> Self {
        Self(
            namespace.clone(),
            query.entity.clone(),
            query.resource.clone(),
            query.window,
            query.from,
            query.to,
        )
    }

    fn window(&self) -> UsageWindow {
        self.3
    }

    /// The range before it is widened.
    fn range(&self, now: Time) -> Range<Time> {
        let Self(.., from, to) = *self;
        from.unwrap_or(to.unwrap_or(now) - DEFAULT_RANGE)..to.unwrap_or(now + 1)
    }
}

/// A cursor of version 0.1 has none of the fields that may be absent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cursor {
    asked: Asked,
    tz: Option<Zone>,
    /// That of the one entity whose billing periods are listed. The first page fixes it.
    billing: Option<Billing>,
    /// The start of the range. The first page fixes it.
    from: Option<Time>,
    /// The start of the window that is being listed.
    pub start: Time,
    /// The first series of that window that is still to come, unless all are.
    pub series: Option<Series>,
    /// Where each entity has its own periods: the first of that series that is still to come, unless all are.
    pub period: Option<Time>,
    /// The earliest later window in which a series before `series` may have a row.
    pub following: Time,
    /// The end of the range. The first page fixes it.
    pub end: Time,
    /// Some page so far found the stream behind.
    #[serde(default)]
    pub is_behind: bool,
}

impl Cursor {
    /// The start of the query's range.
    pub fn first(
        namespace: &Namespace,
        query: &UsageQuery,
        billing: Option<Billing>,
        now: Time,
    ) -> Result<Self, Invalid> {
        let asked = Asked::of(namespace, query);
        let Range {
            start: from,
            end: to,
        } = asked.range(now);
        if query.to.is_some() && from > to {
            return Err(Invalid(format!("from ({from}) is after to ({to})")));
        }
        let edges = Calendar::of(query.window, query.tz.as_ref(), billing.as_ref());
        let Range { start, end } = edges.widen(from..to);
        Ok(Self {
            asked,
            tz: query.tz.clone(),
            billing,
            from: Some(start),
            start,
            series: None,
            period: None,
            following: end,
            end,
            is_behind: false,
        })
    }

    /// The cursor that came with a query.
    pub fn resume(text: &str, namespace: &Namespace, query: &UsageQuery) -> Result<Self, Invalid> {
        Self::decode(text, &Asked::of(namespace, query), query.tz.as_ref())
    }

    fn decode(text: &str, asked: &Asked, tz: Option<&Zone>) -> Result<Self, Invalid> {
        let cursor = URL_SAFE_NO_PAD
            .decode(text)
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        match cursor {
            Some(cursor) if cursor.asked != *asked || cursor.tz.as_ref() != tz => Err(Invalid(
                "the cursor is from another query: send the same filters with every page".into(),
            )),
            Some(cursor) if cursor.is_sound() => Ok(cursor),
            _ => Err(Invalid(
                "the cursor is not valid: send the last page's `next` unchanged".into(),
            )),
        }
    }

    fn is_sound(&self) -> bool {
        let edges = self.edges();
        let is_edge = |at: Time| at == Time::END || edges.around(at).start == at;
        self.start < self.following
            && [self.start, self.following, self.end]
                .into_iter()
                .all(is_edge)
    }

    fn edges(&self) -> Calendar {
        Calendar::of(self.asked.window(), self.tz.as_ref(), self.billing.as_ref())
    }

    /// The windows of the rows. `None` if each entity has its own.
    pub fn calendar(&self) -> Option<Calendar> {
        match self.asked.window() {
            UsageWindow::Total => Some(Calendar::Whole(self.start..self.end)),
            UsageWindow::Billing if self.billing.is_none() => None,
            _ => Some(self.edges()),
        }
    }

    /// What all the query's pages cover.
    pub fn range(&self) -> Range<Time> {
        let asked = || self.edges().widen(self.asked.range(self.end - 1)).start;
        self.from.unwrap_or_else(|| asked().min(self.start))..self.end
    }

    /// Goes to the first series of the window at `start`.
    pub fn open(&mut self, start: Time) {
        self.start = start;
        self.series = None;
        self.period = None;
        self.following = self.end;
    }

    pub fn is_done(&self) -> bool {
        self.start >= self.end
    }

    /// The text of `next`.
    pub fn encode(&self) -> Option<String> {
        // Text and numbers always serialise.
        (!self.is_done())
            .then(|| URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).unwrap_or_default()))
    }
}

/// Fuzz target. The bytes are tried as a cursor, and as the JSON in one.
#[cfg(fuzzing)]
pub fn fuzz_cursor(bytes: &[u8]) -> Option<()> {
    let plain = Asked(
        "default".parse().unwrap(),
        None,
        None,
        UsageWindow::Day,
        None,
        None,
    );
    let _ = Cursor::decode(&String::from_utf8_lossy(bytes), &plain, None);
    let (asked, tz) = serde_json::from_slice::<Cursor>(bytes)
        .map_or((plain, None), |cursor| (cursor.asked, cursor.tz));
    let tz = tz.as_ref();
    let text = URL_SAFE_NO_PAD.encode(bytes);
    let cursor = Cursor::decode(&text, &asked, tz).ok()?;
    let mut elsewhere = asked.clone();
    elsewhere.0 = if &*asked.0 == "a" { "b" } else { "a" }.parse().unwrap();
    assert!(Cursor::decode(&text, &elsewhere, tz).is_err());
    let next = cursor.encode()?;
    assert!(cursor.edges().around(cursor.start).end > cursor.start);
    assert_eq!(
        Cursor::decode(&next, &asked, tz).unwrap().encode(),
        Some(next)
    );
    Some(())
}
