//! Reads a table's stream into the events that Lambda would deliver.

use std::{collections::BTreeMap, time::Duration};

use aws_lambda_events::dynamodb::{Event, EventRecord, StreamViewType, UserIdentity};
use aws_sdk_dynamodbstreams::Client;
use aws_sdk_dynamodbstreams::types::{AttributeValue, Record, Shard, ShardIteratorType};
use weir_store::StoreError;

/// Only changes to items with this `sk` are delivered, as by the template's filter.
pub const FOLLOWED_SORT_KEY: &str = "bucket";

/// The most records that one `GetRecords` returns.
const PAGE: usize = 1000;

pub struct Stream {
    client: Client,
    table: String,
    arn: Option<String>,
    /// Empty when they have to be listed again.
    shards: Vec<Shard>,
    position: Position,
    /// The shard that the last batch came from.
    last_shard: Option<String>,
}

/// How far each of the stream's shards has been read. The default is the start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position(BTreeMap<String, ShardCursor>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum ShardCursor {
    Start,
    At(String),
    After(String),
    End,
}

impl Position {
    fn of(&self, shard: &str) -> &ShardCursor {
        self.0.get(shard).unwrap_or(&ShardCursor::Start)
    }
}

impl Stream {
    pub(crate) fn new(client: Client, table: &str) -> Self {
        Self {
            client,
            table: table.into(),
            arn: None,
            shards: vec![],
            position: Position::default(),
            last_shard: None,
        }
    }

    /// Up to `batch_size` records of one shard. The event is empty only when the stream has no more.
    /// A call that fails or is cancelled skips nothing.
    pub async fn next(&mut self, batch_size: usize) -> Result<Event, StoreError> {
        let mut event = Event::default();
        'listing: loop {
            if self.shards.is_empty() {
                self.shards = self.list_shards().await?;
            }
            for shard in self.readable_shards() {
                let (records, cursor) = self.read(&shard, batch_size.max(1)).await?;
                let ended = cursor == ShardCursor::End;
                self.position.0.insert(shard.clone(), cursor);
                if ended {
                    self.shards.clear();
                }
                if !records.is_empty() {
                    self.last_shard = Some(shard);
                    event.records = records;
                    return Ok(event);
                }
                if ended {
                    continue 'listing;
                }
            }
            return Ok(event);
        }
    }

    pub fn position(&self) -> Position {
        self.position.clone()
    }

    pub fn set_position(&mut self, position: Position) {
        self.position = position;
    }

    /// Delivers the whole stream again.
    pub fn rewind(&mut self) {
        self.set_position(Position::default());
    }

    /// Goes back to a record of the last batch, as Lambda does for a reported failure.
    pub fn resend_from(&mut self, sequence_number: &str) {
        if let Some(shard) = self.last_shard.clone() {
            self.position
                .0
                .insert(shard, ShardCursor::At(sequence_number.into()));
        }
    }

    /// An item's changes stay in order only if a shard is read to its end before its children.
    fn readable_shards(&self) -> Vec<String> {
        let unfinished = |id: &str| {
            *self.position.of(id) != ShardCursor::End
                && self.shards.iter().any(|shard| shard.shard_id() == Some(id))
        };
        let orphans = self
            .shards
            .iter()
            .filter(|shard| !shard.parent_shard_id().is_some_and(unfinished));
        orphans
            .filter_map(Shard::shard_id)
            .filter(|id| unfinished(id))
            .map(String::from)
            .collect()
    }

    async fn list_shards(&mut self) -> Result<Vec<Shard>, StoreError> {
        if self.arn.is_none() {
            let streams = self
                .client
                .list_streams()
                .table_name(&self.table)
                .send()
                .await?
                .streams;
            let latest = streams
                .into_iter()
                .flatten()
                .max_by(|a, b| a.stream_label.cmp(&b.stream_label));
            let missing =
                || StoreError::Rejected(format!("table {:?} has no stream", self.table).into());
            self.arn = Some(
                latest
                    .and_then(|stream| stream.stream_arn)
                    .ok_or_else(missing)?,
            );
        }
        let mut shards = vec![];
        let mut after = None;
        loop {
            let call = self
                .client
                .describe_stream()
                .set_stream_arn(self.arn.clone());
            let Some(page) = call
                .set_exclusive_start_shard_id(after)
                .send()
                .await?
                .stream_description
            else {
                return Ok(shards);
            };
            shards.extend(page.shards.into_iter().flatten());
            after = page.last_evaluated_shard_id;
            if after.is_none() {
                return Ok(shards);
            }
        }
    }

    async fn read(
        &self,
        shard: &str,
        batch_size: usize,
    ) -> Result<(Vec<EventRecord>, ShardCursor), StoreError> {
        let mut cursor = self.position.of(shard).clone();
        let (kind, sequence_number) = match cursor.clone() {
            ShardCursor::Start | ShardCursor::End => (ShardIteratorType::TrimHorizon, None),
            ShardCursor::At(number) => (ShardIteratorType::AtSequenceNumber, Some(number)),
            ShardCursor::After(number) => (ShardIteratorType::AfterSequenceNumber, Some(number)),
        };
        let call = self
            .client
            .get_shard_iterator()
            .set_stream_arn(self.arn.clone())
            .shard_id(shard);
        let mut iterator = call
            .shard_iterator_type(kind)
            .set_sequence_number(sequence_number)
            .send()
            .await?
            .shard_iterator;
        let mut batch = vec![];
        while batch.len() < batch_size && iterator.is_some() {
            let limit = (batch_size - batch.len()).min(PAGE) as i32;
            let page = self
                .client
                .get_records()
                .set_shard_iterator(iterator)
                .limit(limit)
                .send()
                .await?;
            iterator = page.next_shard_iterator;
            let records = page.records.unwrap_or_default();
            // An emulator's empty page means that there is no more for now. On AWS it would not.
            let Some(last) = records
                .last()
                .and_then(|record| record.dynamodb()?.sequence_number())
            else {
                break;
            };
            cursor = ShardCursor::After(last.into());
            batch.extend(
                records
                    .into_iter()
                    .filter_map(|record| self.delivered(record)),
            );
        }
        Ok((
            batch,
            if iterator.is_some() {
                cursor
            } else {
                ShardCursor::End
            },
        ))
    }

    /// The record as Lambda passes it on, unless the filter drops it.
    fn delivered(&self, record: Record) -> Option<EventRecord> {
        let change = record.dynamodb?;
        let keys = change.keys?;
        if !matches!(keys.get("sk"), Some(AttributeValue::S(sk)) if sk == FOLLOWED_SORT_KEY) {
            return None;
        }
        let mut event = EventRecord::default();
        event.aws_region = record.aws_region.unwrap_or_default();
        event.event_id = record.event_id.unwrap_or_default();
        event.event_name = record
            .event_name
            .map(|name| name.to_string())
            .unwrap_or_default();
        event.event_source = record.event_source;
        event.event_source_arn = self.arn.clone();
        event.event_version = record.event_version;
        event.user_identity = record.user_identity.map(|given| {
            let mut identity = UserIdentity::default();
            identity.type_ = given.r#type.unwrap_or_default();
            identity.principal_id = given.principal_id.unwrap_or_default();
            identity
        });
        let seconds = change
            .approximate_creation_date_time
            .and_then(|time| u32::try_from(time.secs()).ok());
        event.change.approximate_creation_date_time +=
            Duration::from_secs(seconds.unwrap_or_default().into());
        event.change.keys = keys.into();
        event.change.new_image = change.new_image.unwrap_or_default().into();
        event.change.old_image = change.old_image.unwrap_or_default().into();
        event.change.sequence_number = change.sequence_number;
        event.change.size_bytes = change.size_bytes.unwrap_or_default();
        event.change.stream_view_type = Some(StreamViewType::NewAndOldImages);
        Some(event)
    }
}
