//! Conditional updates. Every name and value goes through a placeholder, so users' text stays text.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;

use crate::item::{FORMAT, Item, Key, NEW_FORMAT, number, text};

/// An update to one item, on the condition that every `require` holds.
#[derive(Clone, Debug)]
pub(crate) struct Update {
    pub key: Key,
    pub names: HashMap<String, String>,
    pub values: Item,
    /// In a transaction, deletes the item instead.
    pub deletes: bool,
    set: Vec<String>,
    add: Vec<String>,
    remove: Vec<String>,
    conditions: Vec<String>,
    /// Conditions that need no brackets. There can be so many that brackets would take them past DynamoDB's 4 KB.
    comparisons: Vec<String>,
}

impl Update {
    pub fn new(key: Key) -> Self {
        Self::in_format(key, false)
    }

    /// In the new format if `is_new`, and else in the one that every version reads.
    pub fn in_format(key: Key, is_new: bool) -> Self {
        let mut update = Self::keeping_format(key);
        update.set("format", number(if is_new { NEW_FORMAT } else { FORMAT }));
        update
    }

    /// For an item that must exist already.
    pub fn keeping_format(key: Key) -> Self {
        Self {
            key,
            names: HashMap::new(),
            values: Item::new(),
            deletes: false,
            set: vec![],
            add: vec![],
            remove: vec![],
            conditions: vec![],
            comparisons: vec![],
        }
    }

    /// The placeholder for an attribute's name.
    pub fn name(&mut self, name: &str) -> String {
        let placeholder = format!("#{:x}", self.names.len());
        self.names.insert(placeholder.clone(), name.into());
        placeholder
    }

    /// The placeholder for a value.
    pub fn value(&mut self, value: AttributeValue) -> String {
        let placeholder = format!(":{:x}", self.values.len());
        self.values.insert(placeholder.clone(), value);
        placeholder
    }

    pub fn set(&mut self, name: &str, value: AttributeValue) {
        let clause = format!("{}={}", self.name(name), self.value(value));
        self.set.push(clause);
    }

    /// Adds to a number, which counts as 0 while it is absent.
    pub fn add(&mut self, name: &str, amount: i128) {
        if amount != 0 {
            let clause = format!("{} {}", self.name(name), self.value(number(amount)));
            self.add.push(clause);
        }
    }

    /// Adds to a number in a map, and if that lowers it, requires that it stays at 0 or more.
    pub fn add_within(&mut self, map: &str, key: &str, amount: i128) {
        let path = self.path(map, key);
        let zero = self.value(number(0));
        let value = self.value(number(amount));
        self.set
            .push(format!("{path}=if_not_exists({path},{zero})+{value}"));
        if amount < 0 {
            let least = self.value(number(-amount));
            self.comparisons.push(format!("{path}>={least}"));
        }
    }

    /// Removes a number from a map, on condition that it is as `seen`, if that is given. A missing one counts as 0.
    pub fn remove_within(&mut self, map: &str, key: &str, seen: Option<i128>) {
        let path = self.path(map, key);
        if let Some(seen) = seen {
            let value = self.value(number(seen));
            self.comparisons.push(match seen {
                0 => format!("NOT {path}>{value}"),
                _ => format!("{path}={value}"),
            });
        }
        self.remove.push(path);
    }

    fn path(&mut self, map: &str, key: &str) -> String {
        let known = self.names.iter().find(|(_, name)| *name == map);
        let known = known.map(|(placeholder, _)| placeholder.clone());
        let map = known.unwrap_or_else(|| self.name(map));
        format!("{map}.{}", self.name(key))
    }

    pub fn remove(&mut self, name: &str) {
        let clause = self.name(name);
        self.remove.push(clause);
    }

    pub fn set_or_remove(&mut self, name: &str, value: Option<AttributeValue>) {
        match value {
            Some(value) => self.set(name, value),
            None => self.remove(name),
        }
    }

    pub fn delete(&mut self) {
        self.deletes = true;
    }

    /// Requires a string to be as it was read, or still absent.
    pub fn require_text(&mut self, name: &str, seen: Option<&str>) {
        match seen {
            Some(seen) => self.require(name, "=", text(seen)),
            None => self.require_absent(name),
        }
    }

    /// Requires `name comparison value`, such as `version = 3`.
    pub fn require(&mut self, name: &str, comparison: &str, value: AttributeValue) {
        let clause = format!("{} {comparison} {}", self.name(name), self.value(value));
        self.conditions.push(clause);
    }

    pub fn require_present(&mut self, name: &str) {
        let clause = format!("attribute_exists({})", self.name(name));
        self.conditions.push(clause);
    }

    pub fn require_absent(&mut self, name: &str) {
        let clause = format!("attribute_not_exists({})", self.name(name));
        self.conditions.push(clause);
    }

    pub fn require_absent_or(&mut self, name: &str, comparison: &str, value: AttributeValue) {
        let name = self.name(name);
        let value = self.value(value);
        self.conditions.push(format!(
            "attribute_not_exists({name}) OR {name} {comparison} {value}"
        ));
    }

    pub fn expression(&self) -> String {
        let sections = [
            ("SET", &self.set),
            ("ADD", &self.add),
            ("REMOVE", &self.remove),
        ];
        let used = sections.iter().filter(|(_, clauses)| !clauses.is_empty());
        used.map(|(verb, clauses)| format!("{verb} {}", clauses.join(",")))
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn condition(&self) -> Option<String> {
        let bracketed = match self.conditions.as_slice() {
            [only] if self.comparisons.is_empty() => return Some(only.clone()),
            all => all.iter().map(|clause| format!("({clause})")),
        };
        let clauses = Vec::from_iter(bracketed.chain(self.comparisons.iter().cloned()));
        (!clauses.is_empty()).then(|| clauses.join(" AND "))
    }
}
