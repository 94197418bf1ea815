//! The entities that have usage, in order of id. The index is sorted by day and resource first, so each day's
//! resources are stepped through, and a few ids are taken from each.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream};
use weir_rules::{Id, Namespace, Time};

use super::{Seek, Series, UsageList, day_of};
use crate::{Page, Store, StoreError};

/// How many reads one day of one list may take. A resource takes at most three.
const MAX_READS: usize = 64;
const CONCURRENCY: usize = 64;

/// Which of the entities that have usage are wanted.
#[derive(Clone, Copy, Debug)]
pub struct UsedEntities<'a> {
    /// How many UTC days are looked at, ending with that of `now`.
    pub days: u8,
    pub now: Time,
    pub prefix: Option<&'a Id>,
    pub after: Option<&'a Id>,
    /// About how many. There may be more or fewer.
    pub count: usize,
}

impl UsedEntities<'_> {
    fn start(&self) -> Option<&Id> {
        self.prefix.max(self.after)
    }

    fn is_before(&self, entity: &Id) -> bool {
        Some(entity) < self.start()
    }

    fn has_prefix(&self, entity: &Id) -> bool {
        self.prefix
            .is_none_or(|prefix| entity.starts_with(&**prefix))
    }

    fn wants(&self, entity: &Id) -> bool {
        Some(entity) > self.after && self.has_prefix(entity)
    }
}

#[derive(Default)]
struct Walked {
    entities: BTreeSet<Id>,
    /// For each resource that was cut short, the last entity that was taken.
    cuts: Vec<Id>,
}

impl Store {
    /// It reads keys only, and retries by itself. `None` if some day has too many resources to step through.
    pub async fn used_entities(
        &self,
        namespace: &Namespace,
        wanted: UsedEntities<'_>,
    ) -> Result<Option<Page<Id>>, StoreError> {
        let lists = UsageList::covering(namespace, None);
        let width = wanted.count / lists.len() + 8;
        let mut walks = vec![];
        for back in 0..i64::from(wanted.days) {
            let day = day_of(wanted.now) - back * Time::DAY;
            for list in &lists {
                walks.push(self.walk_day(list, day, wanted, width));
            }
        }
        let mut walks = stream::iter(walks).buffer_unordered(CONCURRENCY);
        let mut all = Walked::default();
        while let Some(walked) = walks.try_next().await? {
            let Some(walked) = walked else {
                return Ok(None);
            };
            all.entities.extend(walked.entities);
            all.cuts.extend(walked.cuts);
        }
        let last = all.cuts.into_iter().min();
        all.entities
            .retain(|entity| last.as_ref().is_none_or(|last| entity <= last));
        Ok(Some(Page {
            items: Vec::from_iter(all.entities),
            next: last.map(|last| last.to_string()),
        }))
    }

    async fn walk_day(
        &self,
        list: &UsageList,
        day: Time,
        wanted: UsedEntities<'_>,
        width: usize,
    ) -> Result<Option<Walked>, StoreError> {
        let mut walked = Walked::default();
        let mut listed = self
            .list_usage(list, (day, Seek::Start), day, width)
            .await?;
        for _ in 0..MAX_READS {
            let series = Vec::from_iter(listed.snapshots.into_iter().map(|found| found.series));
            let entities = series.iter().map(|series| &series.entity);
            let taken = entities.filter(|entity| wanted.wants(entity));
            walked.entities.extend(taken.clone().cloned());
            let Some(next) = listed.next.map(|next| next.series) else {
                return Ok(Some(walked));
            };
            // A read that reached the wanted ids only on its way took too few of them to stop at.
            let began_there = series.first().is_some_and(|first| {
                first.resource == next.resource && !wanted.is_before(&first.entity)
            });
            let start = wanted.start().unwrap_or(&next.entity);
            let onward = Series {
                resource: next.resource.clone(),
                entity: start.max(&next.entity).clone(),
            };
            let seek = match taken.max() {
                _ if !wanted.has_prefix(&onward.entity) => Seek::Past(&next.resource),
                Some(last) if began_there => {
                    walked.cuts.push(last.clone());
                    Seek::Past(&next.resource)
                }
                _ => Seek::Series(&onward),
            };
            listed = self.list_usage(list, (day, seek), day, width).await?;
        }
        Ok(None)
    }
}
