//! How far a usage query has come.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use weir_api::{UsageQuery, UsageWindow};
use weir_rules::{Id, Invalid, Namespace, Time};
use weir_store::Series;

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
    fn window(&self) -> UsageWindow {
        self.3
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cursor {
    asked: Asked,
    /// The start of the window that is being listed.
    pub start: Time,
    /// The first series of that window that is still to come, unless all are.
    pub series: Option<Series>,
    /// The earliest later window in which a series before `series` may have a row.
    pub following: Time,
    /// The end of the range. The first page fixes it.
    pub end: Time,
}

impl Cursor {
    /// The query's own cursor, or else the start of its range.
    pub fn of(namespace: &Namespace, query: &UsageQuery, now: Time) -> Result<Self, Invalid> {
        let UsageQuery {
            window, from, to, ..
        } = *query;
        let asked = Asked(
            namespace.clone(),
            query.entity.clone(),
            query.resource.clone(),
            window,
            from,
            to,
        );
        if let Some(text) = &query.cursor {
            return Self::decode(text, &asked);
        }
        if let (Some(from), Some(to)) = (from, to)
            && from > to
        {
            return Err(Invalid(format!("from ({from}) is after to ({to})")));
        }
        let from = from.unwrap_or(to.unwrap_or(now) - DEFAULT_RANGE);
        let to = to.unwrap_or(now + 1);
        let start = window.start(from);
        let end = if from == to {
            start
        } else {
            window.end(to - 1)
        };
        Ok(Self {
            asked,
            start,
            series: None,
            following: end,
            end,
        })
    }

    fn decode(text: &str, asked: &Asked) -> Result<Self, Invalid> {
        let window = asked.window();
        let cursor = URL_SAFE_NO_PAD
            .decode(text)
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        match cursor {
            Some(cursor) if cursor.asked != *asked => Err(Invalid(
                "the cursor is from another query: send the same filters with every page".into(),
            )),
            Some(cursor)
                if cursor.start < cursor.following
                    && [cursor.start, cursor.following, cursor.end]
                        .iter()
                        .all(|&at| window.start(at) == at) =>
            {
                Ok(cursor)
            }
            _ => Err(Invalid(
                "the cursor is not valid: send the last page's `next` unchanged".into(),
            )),
        }
    }

    /// Goes to the first series of the window at `start`.
    pub fn open(&mut self, start: Time) {
        self.start = start;
        self.series = None;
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
    let _ = Cursor::decode(&String::from_utf8_lossy(bytes), &plain);
    let asked = serde_json::from_slice::<Cursor>(bytes).map_or(plain, |cursor| cursor.asked);
    let text = URL_SAFE_NO_PAD.encode(bytes);
    let cursor = Cursor::decode(&text, &asked).ok()?;
    let mut elsewhere = asked.clone();
    elsewhere.0 = if &*asked.0 == "a" { "b" } else { "a" }.parse().unwrap();
    assert!(Cursor::decode(&text, &elsewhere).is_err());
    let next = cursor.encode()?;
    assert!(asked.window().end(cursor.start) > cursor.start);
    assert_eq!(Cursor::decode(&next, &asked).unwrap().encode(), Some(next));
    Some(())
}
