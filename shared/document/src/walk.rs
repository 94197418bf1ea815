//! A cursor over the tree. Each reader reports what is wrong and gives what it can, so one pass finds every mistake.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::{fmt::Display, ops::RangeInclusive, str::FromStr};

use weir_rules::Invalid;

use crate::diagnostics::Diagnostics;
use crate::mistake::Position;
use crate::path::path_to;
use crate::tree::{Node, Value};

/// A value, and the way to it.
#[derive(Clone)]
pub struct At<'a> {
    node: &'a Node,
    path: String,
    /// Where its key stands, or the value itself if it has none.
    key: Position,
    diagnostics: &'a Diagnostics,
}

struct Entry<'a> {
    key: &'a str,
    position: Position,
    value: &'a Node,
}

impl<'a> At<'a> {
    pub(crate) fn root(node: &'a Node, diagnostics: &'a Diagnostics) -> Self {
        Self {
            node,
            path: String::new(),
            key: node.position,
            diagnostics,
        }
    }

    pub fn is_null(&self) -> bool {
        self.node.is_null()
    }

    pub fn is_list(&self) -> bool {
        matches!(self.node.value, Value::List(_))
    }

    /// Where [`refuse`](Self::refuse) would point, for what is found wrong after the reading.
    pub fn line_and_column(&self) -> (usize, usize) {
        (self.key.line, self.key.column)
    }

    /// Reports a mistake in this value as a whole, at its key.
    pub fn refuse(&self, message: impl Display) {
        self.diagnostics.add(self.key, &self.path, message);
    }

    /// Warns of a spelling that is valid, but may not mean what its author thinks.
    pub(crate) fn warn(&self, message: impl Display) {
        self.diagnostics.warn(&self.path, message);
    }

    pub fn text(&self) -> Option<&'a str> {
        match &self.node.value {
            Value::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// Keeps this value's position for a check that comes after the walk.
    pub(crate) fn remembered(self) -> Self {
        self.diagnostics.remember(&self.path, self.node.position);
        self
    }

    /// What `read` gives, or `Some(None)` for a null, which removes what a wider level sets.
    pub(crate) fn or_removal<T>(self, read: impl FnOnce(Self) -> Option<T>) -> Option<Option<T>> {
        if self.is_null() {
            Some(None)
        } else {
            read(self).map(Some)
        }
    }

    /// What `read` gives, unless it reports a mistake. It keeps one mistake from being reported as two.
    pub fn if_valid<T>(&self, read: impl FnOnce() -> T) -> Option<T> {
        let before = self.diagnostics.count();
        Some(read()).filter(|_| self.diagnostics.count() == before)
    }

    fn mismatch(&self, node: &Node, wanted: &str) {
        let message = match &node.value {
            _ if node.is_null() => format!("expected {wanted}, found nothing"),
            Value::Scalar { text, .. } => Invalid::value(text, format_args!("is not {wanted}")).0,
            Value::List(_) => format!("expected {wanted}, found a list"),
            Value::Map(_) => format!("expected {wanted}, found a map"),
        };
        self.diagnostics.add(
            if node.is_null() {
                self.key
            } else {
                node.position
            },
            &self.path,
            message,
        );
    }

    pub fn scalar<T, E: Display>(
        &self,
        wanted: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Option<T> {
        match &self.node.value {
            Value::Scalar { text, .. } if !self.is_null() => parse(text)
                .map_err(|cause| self.diagnostics.add(self.node.position, &self.path, cause))
                .ok(),
            _ => {
                self.mismatch(self.node, wanted);
                None
            }
        }
    }

    pub fn parse<T: FromStr<Err: Display>>(self) -> Option<T> {
        self.scalar("a single value", str::parse)
    }

    pub fn count(self, range: RangeInclusive<u8>) -> Option<u8> {
        self.scalar("a number", |text| {
            let problem = || {
                Invalid::value(
                    text,
                    format_args!(
                        "is not a whole number from {} to {}",
                        range.start(),
                        range.end()
                    ),
                )
            };
            text.trim()
                .parse()
                .ok()
                .filter(|count| range.contains(count))
                .ok_or_else(problem)
        })
    }

    pub fn boolean(self) -> Option<bool> {
        self.scalar("true or false", |text| {
            text.to_ascii_lowercase()
                .parse()
                .map_err(|_| Invalid::value(text, "is neither true nor false"))
        })
    }

    pub fn list<T, C: FromIterator<T>>(self, read: impl Fn(Self) -> Option<T>) -> Option<C> {
        let Value::List(items) = &self.node.value else {
            self.mismatch(self.node, "a list");
            return None;
        };
        let at =
            |(index, node)| self.descend(node, format!("{}[{index}]", self.path), node.position);
        Some(
            items
                .iter()
                .enumerate()
                .take_while(|_| !self.diagnostics.is_full())
                .map(at)
                .filter_map(read)
                .collect(),
        )
    }

    /// A list that is refused unread if it has more than `most` items.
    pub fn short_list<T>(
        self,
        most: usize,
        what: &str,
        read: impl Fn(Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        match &self.node.value {
            Value::List(items) if items.len() > most => {
                self.refuse(format_args!(
                    "this lists {} {what}, and the most is {most}",
                    items.len()
                ));
                None
            }
            _ => self.list(read),
        }
    }

    /// Reads the keys of every map below, which reports the repeated ones.
    pub(crate) fn visit_maps(self) {
        match self.node.value {
            Value::Map(_) => self
                .entries()
                .iter()
                .for_each(|entry| self.child(entry).visit_maps()),
            Value::List(_) => {
                _ = self.list::<(), ()>(|item| {
                    item.visit_maps();
                    None
                })
            }
            Value::Scalar { .. } => {}
        }
    }

    /// A map whose keys the author chooses.
    pub fn map<K: FromStr<Err: Display> + Ord, T>(
        self,
        read: impl Fn(Self) -> Option<T>,
    ) -> BTreeMap<K, T> {
        self.map_with_keys(|_, at| read(at))
    }

    /// The same, where a value's meaning depends on its key.
    pub(crate) fn map_with_keys<K: FromStr<Err: Display> + Ord, T>(
        self,
        read: impl Fn(&str, Self) -> Option<T>,
    ) -> BTreeMap<K, T> {
        let read_entry = |entry: &Entry<'a>| {
            let at = self.child(entry);
            let key = entry.key.parse().map_err(|cause| at.refuse(cause)).ok();
            key.zip(read(entry.key, at))
        };
        self.entries()
            .iter()
            .take_while(|_| !self.diagnostics.is_full())
            .filter_map(read_entry)
            .collect()
    }

    /// A map whose keys Weir defines: those that `read` asks for. Any other is a mistake.
    pub fn record<T>(&self, read: impl FnOnce(&mut Fields<'a>) -> T) -> T {
        self.diagnostics.remember(&self.path, self.key);
        let mut fields = Fields {
            at: self.clone(),
            entries: self.entries(),
            known: vec![],
        };
        let record = read(&mut fields);
        for entry in fields
            .entries
            .iter()
            .filter(|entry| !fields.known.contains(&entry.key))
        {
            if self.diagnostics.is_full() {
                break;
            }
            let hint = match nearest(entry.key, &fields.known) {
                Some(key) => format!("did you mean {key:?}?"),
                None => format!("use {}", fields.known.join(", ")),
            };
            self.child(entry).refuse(Invalid::value(
                entry.key,
                format_args!("is an unknown key: {hint}"),
            ));
        }
        record
    }

    fn child(&self, entry: &Entry<'a>) -> Self {
        self.descend(entry.value, path_to(&self.path, entry.key), entry.position)
    }

    fn descend(&self, node: &'a Node, path: String, key: Position) -> Self {
        self.diagnostics.remember_key(&path, key);
        Self {
            node,
            path,
            key,
            diagnostics: self.diagnostics,
        }
    }

    /// Null counts as an empty map.
    fn entries(&self) -> Vec<Entry<'a>> {
        let mut entries = vec![];
        if !self.is_null() {
            self.collect_entries(self.node, &mut entries);
        }
        // A map's own keys come first, so they win over merged ones.
        let mut seen = HashSet::new();
        entries.retain(|entry| seen.insert(entry.key));
        entries
    }

    /// A map's entries, then those of the maps that it merges with `<<`.
    fn collect_entries(&self, map: &'a Node, entries: &mut Vec<Entry<'a>>) {
        let Value::Map(children) = &map.value else {
            return self.mismatch(map, "a map of keys and values");
        };
        let mut lines = HashMap::new();
        let mut merged: &[Node] = &[];
        for [key, value] in children.as_chunks().0 {
            let Value::Scalar { text, .. } = &key.value else {
                self.mismatch(key, "text as a key");
                continue;
            };
            let entry = Entry {
                key: text,
                position: key.position,
                value,
            };
            self.check_pasted(key, &entry);
            if let Some(line) = lines.insert(entry.key, key.position.line) {
                self.child(&entry).refuse(Invalid::value(
                    text,
                    format_args!("is a duplicate of the key on line {line}"),
                ));
            } else if !key.is_merge_key() {
                entries.push(entry);
            } else if let Value::List(maps) = &value.value {
                merged = maps;
            } else {
                merged = std::slice::from_ref(value);
            }
        }
        for map in merged {
            self.collect_entries(map, entries);
        }
    }

    /// Web pages and word processors put in spaces and quotes that YAML takes for part of an id.
    fn check_pasted(&self, key: &Node, entry: &Entry<'a>) {
        let Some(text) = key.plain() else { return };
        if text.starts_with(char::is_whitespace) || text.ends_with(char::is_whitespace) {
            let problem = "starts or ends with a space that YAML does not skip: use plain spaces, or quote the key";
            self.child(entry).refuse(Invalid::value(text, problem));
        } else if text.starts_with(['“', '„', '‘']) {
            self.child(entry)
                .warn("the curly quotes are part of this key: use straight ones");
        }
    }
}

/// The keys of one record.
pub struct Fields<'a> {
    at: At<'a>,
    entries: Vec<Entry<'a>>,
    known: Vec<&'a str>,
}

impl<'a> Fields<'a> {
    /// Makes `key` known here, and gives its value. Null is the same as leaving it out.
    pub fn get(&mut self, key: &'static str) -> Option<At<'a>> {
        self.known.push(key);
        let entry = self
            .entries
            .iter()
            .find(|entry| entry.key == key && !entry.value.is_null())?;
        Some(self.at.child(entry))
    }

    pub fn require(&mut self, key: &'static str) -> Option<At<'a>> {
        let value = self.get(key);
        if value.is_none() {
            self.at.refuse(format_args!("{key} is missing"));
        }
        value
    }

    /// Refuses a key that belongs elsewhere, with a better message than that it is unknown.
    pub fn forbid(&mut self, key: &str, message: &str) {
        if let Some(index) = self.entries.iter().position(|entry| entry.key == key) {
            let entry = self.entries.remove(index);
            self.at.child(&entry).refuse(message);
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.key == key && !entry.value.is_null())
    }

    pub fn map<K: FromStr<Err: Display> + Ord, T>(
        &mut self,
        key: &'static str,
        read: impl Fn(At<'a>) -> Option<T>,
    ) -> BTreeMap<K, T> {
        self.get(key).map(|at| at.map(read)).unwrap_or_default()
    }
}

/// The known key that is a typing error or two away.
pub fn nearest<'a>(key: &str, known: &[&'a str]) -> Option<&'a str> {
    let key = key[..key.floor_char_boundary(64)].to_ascii_lowercase();
    let (distance, nearest) = known
        .iter()
        .map(|known| (strsim::levenshtein(&key, known), *known))
        .min()?;
    (distance <= 2).then_some(nearest)
}
