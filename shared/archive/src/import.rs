//! An import: check the whole file, shut the namespace, add the items, and open it with its policy.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Map;
use weir_api::Action;
use weir_limiter::Clock;
use weir_rules::Namespace;
use weir_store::{Audit, AuditEntry, ItemKind, Occupancy, Portable, Store};

use crate::error::Error;
use crate::file::{self, Header};
use crate::tally::Tally;
use crate::temporary::nameless_file;

/// How many items are written at once.
const CONCURRENCY: usize = 32;

/// After so many items, the import notes where to go on from.
const STRETCH: usize = 500;

/// An export that is whole. It keeps a copy of the items, so what is imported is what was checked.
pub struct Archive {
    pub header: Header,
    pub tally: Tally,
    digest: String,
    /// Written last, since it puts the policy in force.
    head: Option<Portable>,
    items: File,
}

/// What importing an archive into a namespace would do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    Begin,
    /// Go on after so many items.
    Resume(u64),
    /// It has been imported there already.
    Nothing,
}

impl Archive {
    /// `progress` is told how many items have been checked.
    pub fn check(from: impl BufRead, progress: impl Fn(u64)) -> Result<Self, Error> {
        let mut copy = BufWriter::new(nameless_file().map_err(Error::Temporary)?);
        let mut tally = Tally::default();
        let mut head = None;
        let (header, digest) = file::read(from, |item| {
            tally.add(&item);
            progress(tally.items);
            if item.kind() == ItemKind::Head {
                head = Some(item);
                return Ok(());
            }
            let written = serde_json::to_writer(&mut copy, &item).map_err(io::Error::from);
            written
                .and_then(|()| writeln!(copy))
                .map_err(Error::Temporary)
        })?;
        let items = copy
            .into_inner()
            .map_err(|error| Error::Temporary(error.into()))?;
        Ok(Self {
            header,
            tally,
            digest,
            head,
            items,
        })
    }

    /// Fails if the namespace is in use. It changes nothing.
    pub async fn plan(&self, store: &Store, namespace: &Namespace) -> Result<Plan, Error> {
        if store.is_erasing(namespace, None).await? {
            return Err(Error::Deleting(namespace.clone()));
        }
        if let Some(plan) = self.plan_if_begun(store, namespace).await? {
            return Ok(plan);
        }
        let has = match store.occupancy(namespace).await? {
            Occupancy::Empty => return Ok(Plan::Begin),
            Occupancy::Has(ItemKind::Bucket | ItemKind::Snapshot | ItemKind::Refusals) => {
                "had requests"
            }
            Occupancy::Has(ItemKind::Entity) => "entities",
            Occupancy::Has(ItemKind::Audit | ItemKind::Alert | ItemKind::Outbox) => "a history",
            Occupancy::Has(_) => "a policy or blocks",
        };
        Err(Error::InUse(namespace.clone(), has))
    }

    async fn plan_if_begun(
        &self,
        store: &Store,
        namespace: &Namespace,
    ) -> Result<Option<Plan>, Error> {
        let Some(import) = store.import(namespace).await? else {
            return Ok(None);
        };
        match (import.digest == self.digest, import.is_finished) {
            (true, true) => Ok(Some(Plan::Nothing)),
            (true, false) => Ok(Some(Plan::Resume(import.written))),
            (false, true) => Err(Error::InUse(namespace.clone(), "another file's import")),
            (false, false) => Err(Error::Importing(namespace.clone())),
        }
    }

    /// Carries out the [plan](Archive::plan), which it makes again: a person may have taken long to agree.
    /// If it fails or is killed, the same call goes on from there. `progress` is told how many items are in.
    pub async fn import(
        &mut self,
        store: &Store,
        clock: &dyn Clock,
        namespace: &Namespace,
        principal: &str,
        progress: impl Fn(u64),
    ) -> Result<(), Error> {
        let disturbed = || Error::Disturbed(namespace.clone());
        if self.plan(store, namespace).await? == Plan::Begin {
            store.begin_import(namespace, &self.digest).await?;
        }
        let written = match self.plan_if_begun(store, namespace).await? {
            Some(Plan::Nothing) => return Ok(()),
            Some(Plan::Resume(written)) => written,
            _ => return Err(disturbed()),
        };
        self.write_items(store, namespace, written, progress)
            .await?;
        let entry = AuditEntry {
            at: clock.now(),
            principal: principal.into(),
            action: Action::Import.to_string(),
            entity: None,
            details: self.audit_details(),
        };
        let audit = Audit::new(namespace, entry);
        let finished = store.finish_import(namespace, &self.digest, self.head.as_ref(), &audit);
        finished.await?.then_some(()).ok_or_else(disturbed)
    }

    fn audit_details(&self) -> Map<String, serde_json::Value> {
        let Header {
            namespace,
            read_at,
            revision,
            ..
        } = &self.header;
        let reason = format!("from namespace {namespace} as of {read_at}");
        Map::from_iter([
            ("revision".into(), (*revision).into()),
            ("reason".into(), reason.into()),
        ])
    }

    async fn write_items(
        &mut self,
        store: &Store,
        namespace: &Namespace,
        mut written: u64,
        progress: impl Fn(u64),
    ) -> Result<(), Error> {
        self.items.rewind().map_err(Error::Temporary)?;
        let lines = BufReader::new(&self.items).lines().skip(written as usize);
        let write = |line: io::Result<String>| async move {
            let item = line.and_then(|line| Ok(serde_json::from_str(&line)?));
            let item: Portable = item.map_err(Error::Temporary)?;
            Ok::<_, Error>(store.import_item(namespace, &item).await?)
        };
        let mut lines = lines.peekable();
        while lines.peek().is_some() {
            let mut writes = stream::iter(lines.by_ref().take(STRETCH))
                .map(write)
                .buffer_unordered(CONCURRENCY);
            while let Some(is_in) = writes.try_next().await? {
                if !is_in {
                    return Err(Error::Disturbed(namespace.clone()));
                }
                written += 1;
                progress(written);
            }
            if !store
                .note_imported(namespace, &self.digest, written)
                .await?
            {
                return Err(Error::Disturbed(namespace.clone()));
            }
        }
        Ok(())
    }
}
