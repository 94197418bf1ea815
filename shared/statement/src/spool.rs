//! Rows wait in a temporary file. They arrive by resource, and are printed by customer and entity.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use serde::{Deserialize, Serialize};
use weir_api::UnitAmounts;
use weir_archive::nameless_file;
use weir_rules::{Id, Time};

use crate::source::Failure;

/// What an entity itself used of a resource, while it was the customer's.
#[derive(Serialize, Deserialize)]
pub struct Row {
    pub entity: Id,
    pub resource: Id,
    pub from: Time,
    pub to: Time,
    pub amounts: UnitAmounts,
}

/// Where a row is in the file.
struct Place {
    entity: Id,
    from: Time,
    offset: u64,
    length: usize,
}

pub struct Spool {
    file: BufWriter<File>,
    length: u64,
    by_customer: BTreeMap<Id, Vec<Place>>,
}

pub struct Sorted {
    file: File,
    by_customer: BTreeMap<Id, Vec<Place>>,
}

impl Spool {
    pub fn new() -> Result<Self, Failure> {
        Ok(Self {
            file: BufWriter::new(nameless_file().map_err(cannot_write)?),
            length: 0,
            by_customer: BTreeMap::new(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn add(&mut self, customer: &Id, row: &Row) -> Result<(), Failure> {
        let json = serde_json::to_vec(row)?;
        self.file.write_all(&json).map_err(cannot_write)?;
        let places = self.by_customer.entry(customer.clone()).or_default();
        places.push(Place {
            entity: row.entity.clone(),
            from: row.from,
            offset: self.length,
            length: json.len(),
        });
        self.length += json.len() as u64;
        Ok(())
    }

    /// These `customers` are given even if they have no rows.
    pub fn sort(mut self, customers: Vec<Id>) -> io::Result<Sorted> {
        for customer in customers {
            self.by_customer.entry(customer).or_default();
        }
        Ok(Sorted {
            file: self.file.into_inner()?,
            by_customer: self.by_customer,
        })
    }
}

impl Sorted {
    /// A customer's own rows come first, and then its descendants' by id.
    pub fn next_customer(&mut self) -> Option<(Id, impl Iterator<Item = io::Result<Row>>)> {
        let (customer, mut places) = self.by_customer.pop_first()?;
        places.sort_unstable_by(|a, b| a.order(&customer).cmp(&b.order(&customer)));
        let rows = places.into_iter().map(|place| {
            let mut json = vec![0; place.length];
            self.file.seek(SeekFrom::Start(place.offset))?;
            self.file.read_exact(&mut json)?;
            Ok(serde_json::from_slice(&json)?)
        });
        Some((customer, rows))
    }
}

impl Place {
    fn order(&self, customer: &Id) -> (bool, &Id, Time, u64) {
        let is_descendant = self.entity != *customer;
        (is_descendant, &self.entity, self.from, self.offset)
    }
}

fn cannot_write(error: io::Error) -> String {
    let folder = std::env::temp_dir();
    format!("cannot write a temporary file in {folder:?}: {error}")
}
