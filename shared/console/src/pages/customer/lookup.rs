//! The API calls behind an explanation.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use weir_api::{
    BalancesQuery, BalancesReply, BucketQuery, BucketReply, EntityQuery, ErrorCode, Page,
    PageQuery, RefusalsPage, RefusalsQuery, Route,
};
use weir_rules::{Block, Entity, Id};
use weir_words::explanation::Lookup;

use crate::failure::Failure;
use crate::visit::Visit;

/// Past these pages of blocks, a check still finds the one that refuses.
const MAX_BLOCK_PAGES: usize = 5;

/// It keeps what it has read.
pub struct Reader<'a> {
    visit: &'a Visit<'a>,
    pub buckets: BTreeMap<(Id, Id), BucketReply>,
    pub records: BTreeMap<Id, Entity>,
}

impl<'a> Reader<'a> {
    pub fn new(visit: &'a Visit<'a>) -> Self {
        Self {
            visit,
            buckets: BTreeMap::new(),
            records: BTreeMap::new(),
        }
    }

    /// Reads these entities' buckets on these resources, all at once.
    pub async fn read_buckets(&mut self, wanted: Vec<(Id, Id)>) -> Result<(), Failure> {
        let mut reads = vec![];
        for key in &wanted {
            if !self.buckets.contains_key(key) {
                reads.push(bucket(self.visit, &key.0, &key.1));
            }
        }
        for read in try_join_all(reads).await? {
            self.buckets
                .insert((read.entity.clone(), read.resource.clone()), read);
        }
        Ok(())
    }
}

pub async fn bucket(visit: &Visit<'_>, entity: &Id, resource: &Id) -> Result<BucketReply, Failure> {
    let query = BucketQuery {
        entity: entity.clone(),
        resource: Some(resource.clone()),
    };
    visit.get(Route::Bucket, &query).await
}

/// With its `ETag`.
pub async fn record(visit: &Visit<'_>, id: &Id) -> Result<Option<(Entity, String)>, Failure> {
    let query = EntityQuery { id: id.clone() };
    match visit
        .call(Route::GetEntity)
        .query(&query)
        .send()
        .await?
        .success()
    {
        Err(failure) if failure.has_code(ErrorCode::NotFound) => Ok(None),
        Err(failure) => Err(failure),
        Ok(reply) => Ok(Some((
            reply.parse()?,
            reply.etag().unwrap_or_default().into(),
        ))),
    }
}

impl Lookup for Reader<'_> {
    type Error = Failure;

    async fn bucket(&mut self, entity: &Id, resource: &Id) -> Result<BucketReply, Failure> {
        let key = (entity.clone(), resource.clone());
        if let Some(known) = self.buckets.get(&key) {
            return Ok(known.clone());
        }
        let read = bucket(self.visit, entity, resource).await?;
        self.buckets.insert(key, read.clone());
        Ok(read)
    }

    async fn record(&mut self, entity: &Id) -> Result<Option<Entity>, Failure> {
        let found = record(self.visit, entity).await?.map(|(record, _)| record);
        self.records
            .extend(found.clone().map(|record| (entity.clone(), record)));
        Ok(found)
    }

    async fn balances(&mut self, entity: &Id) -> Result<Option<BalancesReply>, Failure> {
        let query = BalancesQuery {
            entity: entity.clone(),
        };
        self.visit.get(Route::Balances, &query).await.map(Some)
    }

    async fn refusals(&mut self, entity: &Id) -> Result<Option<RefusalsPage>, Failure> {
        let query = RefusalsQuery {
            entity: Some(entity.clone()),
            ..RefusalsQuery::default()
        };
        Ok(self.visit.get(Route::Refusals, &query).await.ok())
    }

    async fn blocks(&mut self, wanted: impl Fn(&Block) -> bool) -> Result<Vec<Block>, Failure> {
        let mut query = PageQuery {
            limit: Some(1000),
            cursor: None,
        };
        let mut found = vec![];
        for _ in 0..MAX_BLOCK_PAGES {
            let page: Page<Block> = self.visit.get(Route::Blocks, &query).await?;
            found.extend(page.items.into_iter().filter(&wanted));
            query.cursor = page.next;
            if query.cursor.is_none() {
                break;
            }
        }
        Ok(found)
    }
}
