//! The table's shape, for wherever CloudFormation does not create it. A test holds it equal to the template's.

use std::time::Duration;

use aws_sdk_dynamodb::error::{BuildError, ProvideErrorMetadata};
use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, GlobalSecondaryIndex, KeySchemaElement, KeyType, Projection,
    ProjectionType, ScalarAttributeType, StreamSpecification, StreamViewType, TableStatus,
    TimeToLiveSpecification, TimeToLiveStatus,
};

use super::traced;
use crate::{Store, StoreError};

/// The table's one index. Its keys are `list` and `sk`, and it projects nothing else.
pub const INDEX: &str = "list";

impl Store {
    /// Creates the table if it is missing, and waits until it is active.
    pub async fn create_table(&self) -> Result<(), StoreError> {
        for _ in 0..600 {
            let call = self.client.describe_table().table_name(&*self.table);
            match traced("DescribeTable", call.send()).await {
                Ok(reply) => match reply.table.and_then(|table| table.table_status) {
                    Some(TableStatus::Active | TableStatus::Updating) => {
                        return self.enable_ttl().await;
                    }
                    _ => tokio::time::sleep(Duration::from_millis(100)).await,
                },
                Err(error) if error.code() == Some("ResourceNotFoundException") => {
                    self.begin_creating().await?
                }
                Err(error) => return Err(error.into()),
            }
        }
        let problem = format!("table {:?} has not become active", self.table);
        Err(StoreError::Unknown(problem.into()))
    }

    async fn begin_creating(&self) -> Result<(), StoreError> {
        let index = GlobalSecondaryIndex::builder()
            .index_name(INDEX)
            .set_key_schema(Some(keys("list", "sk")?))
            .projection(
                Projection::builder()
                    .projection_type(ProjectionType::KeysOnly)
                    .build(),
            );
        let stream = StreamSpecification::builder()
            .stream_enabled(true)
            .stream_view_type(StreamViewType::NewAndOldImages);
        let mut call = self
            .client
            .create_table()
            .table_name(&*self.table)
            .billing_mode(BillingMode::PayPerRequest)
            .set_key_schema(Some(keys("pk", "sk")?))
            .global_secondary_indexes(index.build()?)
            .stream_specification(stream.build()?);
        for name in ["pk", "sk", "list"] {
            let attribute = AttributeDefinition::builder()
                .attribute_name(name)
                .attribute_type(ScalarAttributeType::S);
            call = call.attribute_definitions(attribute.build()?);
        }
        match traced("CreateTable", call.send()).await {
            // "In use" means that another process has just created it.
            Err(error) if error.code() != Some("ResourceInUseException") => Err(error.into()),
            _ => Ok(()),
        }
    }

    async fn enable_ttl(&self) -> Result<(), StoreError> {
        if self.has_ttl().await? {
            return Ok(());
        }
        let ttl = TimeToLiveSpecification::builder()
            .attribute_name("ttl")
            .enabled(true)
            .build()?;
        let call = self
            .client
            .update_time_to_live()
            .table_name(&*self.table)
            .time_to_live_specification(ttl);
        match traced("UpdateTimeToLive", call.send()).await {
            // Enabling it twice is an error, and another process may have come first.
            Err(error) if !self.has_ttl().await? => Err(error.into()),
            _ => Ok(()),
        }
    }

    async fn has_ttl(&self) -> Result<bool, StoreError> {
        let call = self.client.describe_time_to_live().table_name(&*self.table);
        let reply = traced("DescribeTimeToLive", call.send()).await?;
        let status = reply
            .time_to_live_description
            .and_then(|ttl| ttl.time_to_live_status);
        Ok(matches!(
            status,
            Some(TimeToLiveStatus::Enabled | TimeToLiveStatus::Enabling)
        ))
    }
}

fn keys(partition: &str, sort: &str) -> Result<Vec<KeySchemaElement>, BuildError> {
    let key = |name, kind| {
        KeySchemaElement::builder()
            .attribute_name(name)
            .key_type(kind)
            .build()
    };
    Ok(vec![
        key(partition, KeyType::Hash)?,
        key(sort, KeyType::Range)?,
    ])
}
