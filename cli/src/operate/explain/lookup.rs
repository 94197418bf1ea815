//! The API calls behind an explanation.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use weir_api::{
    ApiRequest, BalancesQuery, BalancesReply, BucketReply, EntityQuery, ErrorCode, RefusalsPage,
    RefusalsQuery, Route,
};
use weir_rules::{Block, Entity, Id};
use weir_words::explanation::Lookup;

use crate::client::{Client, Pages};
use crate::exit::Failure;
use crate::json::Json;
use crate::operate::block;

pub struct ApiLookup<'a> {
    client: &'a Client,
    /// The replies so far, by entity and resource.
    buckets: BTreeMap<(Id, Id), Json>,
}

impl<'a> ApiLookup<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self {
            client,
            buckets: BTreeMap::new(),
        }
    }

    /// The reply that the bucket was read from.
    pub fn json_of(&self, bucket: &BucketReply) -> Option<&Json> {
        self.buckets
            .get(&(bucket.entity.clone(), bucket.resource.clone()))
    }

    /// `None` unless it is a success.
    async fn if_given<T: DeserializeOwned>(
        &self,
        request: ApiRequest,
    ) -> Result<Option<T>, Failure> {
        let reply = self.client.send(request).await?.success().ok();
        reply.map(|reply| reply.parse()).transpose()
    }
}

impl Lookup for ApiLookup<'_> {
    type Error = Failure;

    async fn bucket(&mut self, entity: &Id, resource: &Id) -> Result<BucketReply, Failure> {
        let key = (entity.clone(), resource.clone());
        if !self.buckets.contains_key(&key) {
            let reply = self.client.bucket(entity, resource).await?;
            self.buckets.insert(key.clone(), reply.json()?);
        }
        Ok(self.buckets[&key].read_as()?)
    }

    async fn record(&mut self, entity: &Id) -> Result<Option<Entity>, Failure> {
        let query = EntityQuery { id: entity.clone() };
        let request = ApiRequest::new(Route::GetEntity).query(&query)?;
        let reply = self.client.send(request).await?;
        if reply.has_code(ErrorCode::NotFound) {
            return Ok(None);
        }
        reply.success()?.parse().map(Some)
    }

    async fn balances(&mut self, entity: &Id) -> Result<Option<BalancesReply>, Failure> {
        let query = BalancesQuery {
            entity: entity.clone(),
        };
        self.if_given(ApiRequest::new(Route::Balances).query(&query)?)
            .await
    }

    async fn refusals(&mut self, entity: &Id) -> Result<Option<RefusalsPage>, Failure> {
        let query = RefusalsQuery {
            entity: Some(entity.clone()),
            ..RefusalsQuery::default()
        };
        self.if_given(ApiRequest::new(Route::Refusals).query(&query)?)
            .await
    }

    async fn blocks(&mut self, wanted: impl Fn(&Block) -> bool) -> Result<Vec<Block>, Failure> {
        let mut pages = Pages::new(self.client, block::list_request()?);
        let mut found = vec![];
        while let Some(blocks) = pages.next::<Block>().await? {
            found.extend(blocks.into_iter().filter(&wanted));
        }
        Ok(found)
    }
}
