//! The calls that Weir makes to DynamoDB. Each is sent once: see [`retrying`](crate::retrying) for what may be sent again.

use std::{collections::HashMap, sync::Arc, time::Duration};

use aws_sdk_dynamodb::config::{
    BehaviorVersion, StalledStreamProtectionConfig, retry::RetryConfig, timeout::TimeoutConfig,
};
use aws_sdk_dynamodb::operation::{
    delete_item::DeleteItemError, transact_write_items::TransactWriteItemsError,
    update_item::UpdateItemError,
};
use aws_sdk_dynamodb::types::{
    self, CancellationReason, KeysAndAttributes, ReturnValue, ReturnValuesOnConditionCheckFailure,
    TransactWriteItem,
};
use aws_sdk_dynamodb::{Client, config::Builder};
use futures_util::future::try_join_all;

use super::traced;
use crate::{
    StoreError,
    expression::Update,
    item::{Item, Key},
};

/// No call waits longer than this. Decisions have a shorter deadline of their own.
const CALL_TIMEOUT: Duration = Duration::from_secs(5);

/// A connection to the table. The module of each kind of item adds the methods that read and write it.
#[derive(Clone, Debug)]
pub struct Store {
    pub(crate) client: Client,
    pub(crate) table: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    /// Half the price, and may miss the latest writes.
    Eventual,
    Consistent,
}

/// What came of a conditional write.
#[derive(Clone, Debug, PartialEq)]
pub enum Written<T> {
    /// The item as the write left it.
    Applied(T),
    /// The condition failed on this item, or on none.
    Refused(Option<T>),
}

/// What came of a transaction.
#[derive(Clone, Debug, PartialEq)]
pub enum Committed<T> {
    Applied,
    /// For each write whose condition failed, its position and the item that it met.
    Refused(Vec<(usize, Option<T>)>),
}

/// One update's part in a transaction that did not apply.
pub(crate) enum UpdateStatus {
    Fine,
    Refused(Option<Item>),
    Blocked(StoreError),
}

impl Store {
    /// Turns the SDK's retries off, since they can apply a write twice.
    pub fn new(config: Builder, table: &str) -> Self {
        let config = config
            .behavior_version(BehaviorVersion::latest())
            .retry_config(RetryConfig::disabled())
            // It costs every call CPU, and the timeout ends a stalled one no later.
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .timeout_config(
                TimeoutConfig::builder()
                    .operation_timeout(CALL_TIMEOUT)
                    .build(),
            );
        Self {
            client: Client::from_conf(config.build()),
            table: table.into(),
        }
    }

    /// Reads distinct keys, and gives their items in the same order.
    pub(crate) async fn get_all(
        &self,
        keys: &[Key],
        read: Read,
    ) -> Result<Vec<Option<Item>>, StoreError> {
        let batches = try_join_all(keys.chunks(100).map(|keys| self.get_batch(keys, read))).await?;
        let mut found = HashMap::new();
        for item in batches.into_iter().flatten() {
            found.insert(Key::of(&item)?, item);
        }
        Ok(keys.iter().map(|key| found.remove(key)).collect())
    }

    pub(crate) async fn get(&self, key: &Key, read: Read) -> Result<Option<Item>, StoreError> {
        let call = self
            .client
            .get_item()
            .table_name(&*self.table)
            .set_key(Some(key.attributes()))
            .consistent_read(read == Read::Consistent);
        Ok(traced("GetItem", call.send()).await?.item)
    }

    async fn get_batch(&self, keys: &[Key], read: Read) -> Result<Vec<Item>, StoreError> {
        let mut items = vec![];
        let mut wanted = keys.iter().map(Key::attributes).collect::<Vec<_>>();
        // Unprocessed keys are not missing items.
        while !wanted.is_empty() {
            let asked = wanted.len();
            let batch = KeysAndAttributes::builder()
                .set_keys(Some(wanted))
                .consistent_read(read == Read::Consistent)
                .build()?;
            let call = self
                .client
                .batch_get_item()
                .request_items(&*self.table, batch);
            let reply = traced("BatchGetItem", call.send()).await?;
            items.extend(
                reply
                    .responses
                    .into_iter()
                    .flatten()
                    .flat_map(|(_, items)| items),
            );
            wanted = reply
                .unprocessed_keys
                .into_iter()
                .flatten()
                .flat_map(|(_, batch)| batch.keys)
                .collect();
            if wanted.len() >= asked {
                return Err(StoreError::Throttled { hot_key: false });
            }
        }
        Ok(items)
    }

    pub(crate) async fn update(&self, update: Update) -> Result<Written<Item>, StoreError> {
        let call = self
            .client
            .update_item()
            .table_name(&*self.table)
            .set_key(Some(update.key.attributes()))
            .update_expression(update.expression())
            .set_condition_expression(update.condition())
            .set_expression_attribute_names(Some(update.names))
            .set_expression_attribute_values(Some(update.values))
            .return_values(ReturnValue::AllNew)
            .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld);
        match traced("UpdateItem", call.send()).await {
            Ok(reply) => Ok(Written::Applied(reply.attributes.unwrap_or_default())),
            Err(error) => match error.as_service_error() {
                Some(UpdateItemError::ConditionalCheckFailedException(failed)) => {
                    Ok(Written::Refused(failed.item.clone()))
                }
                _ => Err(error.into()),
            },
        }
    }

    /// Deletes an item if what `condition` requires holds. It gives the item as it was, which is empty if there was none.
    pub(crate) async fn delete(&self, condition: Update) -> Result<Written<Item>, StoreError> {
        let call = self
            .client
            .delete_item()
            .table_name(&*self.table)
            .set_key(Some(condition.key.attributes()))
            .set_condition_expression(condition.condition())
            .set_expression_attribute_names(Some(condition.names).filter(|it| !it.is_empty()))
            .set_expression_attribute_values(Some(condition.values).filter(|it| !it.is_empty()))
            .return_values(ReturnValue::AllOld);
        match traced("DeleteItem", call.send()).await {
            Ok(reply) => Ok(Written::Applied(reply.attributes.unwrap_or_default())),
            Err(error) => match error.as_service_error() {
                Some(DeleteItemError::ConditionalCheckFailedException(_)) => {
                    Ok(Written::Refused(None))
                }
                _ => Err(error.into()),
            },
        }
    }

    /// Deletes whatever is there, and gives it.
    pub(crate) async fn delete_key(&self, key: Key) -> Result<Option<Item>, StoreError> {
        Ok(match self.delete(Update::keeping_format(key)).await? {
            Written::Applied(item) if !item.is_empty() => Some(item),
            _ => None,
        })
    }

    /// Applies up to 100 updates to distinct items, all or none.
    pub(crate) async fn transact(
        &self,
        updates: Vec<Update>,
    ) -> Result<Committed<Item>, StoreError> {
        let Some(statuses) = self.transact_each(updates).await? else {
            return Ok(Committed::Applied);
        };
        let mut refused = vec![];
        let mut blocked = None;
        for (position, status) in statuses.into_iter().enumerate() {
            match status {
                UpdateStatus::Fine => {}
                UpdateStatus::Refused(item) => refused.push((position, item)),
                UpdateStatus::Blocked(error) => blocked = Some(error),
            }
        }
        blocked
            .filter(|_| refused.is_empty())
            .map_or(Ok(Committed::Refused(refused)), Err)
    }

    /// The same, but it gives `None` if they applied, and else what each one met.
    pub(crate) async fn transact_each(
        &self,
        updates: Vec<Update>,
    ) -> Result<Option<Vec<UpdateStatus>>, StoreError> {
        let mut call = self.client.transact_write_items();
        for update in updates {
            if update.deletes {
                let delete = types::Delete::builder()
                    .table_name(&*self.table)
                    .set_key(Some(update.key.attributes()));
                call = call
                    .transact_items(TransactWriteItem::builder().delete(delete.build()?).build());
                continue;
            }
            let update = types::Update::builder()
                .table_name(&*self.table)
                .set_key(Some(update.key.attributes()))
                .update_expression(update.expression())
                .set_condition_expression(update.condition())
                .set_expression_attribute_names(Some(update.names))
                .set_expression_attribute_values(Some(update.values))
                .return_values_on_condition_check_failure(
                    ReturnValuesOnConditionCheckFailure::AllOld,
                );
            call =
                call.transact_items(TransactWriteItem::builder().update(update.build()?).build());
        }
        let Err(error) = traced("TransactWriteItems", call.send()).await else {
            return Ok(None);
        };
        let Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) =
            error.as_service_error()
        else {
            return Err(error.into());
        };
        let status = |reason: &CancellationReason| match reason.code().unwrap_or("None") {
            "None" => Some(UpdateStatus::Fine),
            "ConditionalCheckFailed" => Some(UpdateStatus::Refused(reason.item.clone())),
            code => StoreError::from_code(code, reason.message().unwrap_or_default())
                .map(UpdateStatus::Blocked),
        };
        let statuses: Option<Vec<_>> = cancelled
            .cancellation_reasons()
            .iter()
            .map(status)
            .collect();
        let explained = statuses.filter(|statuses| {
            statuses
                .iter()
                .any(|status| !matches!(status, UpdateStatus::Fine))
        });
        explained.map(Some).ok_or_else(|| error.into())
    }
}
