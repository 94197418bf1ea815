//! Stream records as they arrive. Each is parsed by itself, so that a malformed one cannot fail the others.

use aws_lambda_events::dynamodb::{Event, EventRecord};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, value::RawValue};
use weir_store::StoreError;

/// Lambda's event for a batch of stream records.
#[derive(Debug, Deserialize)]
pub struct Delivery {
    #[serde(rename = "Records")]
    records: Vec<Record>,
}

#[derive(Debug)]
enum Record {
    Text(Box<RawValue>),
    Parsed(Box<EventRecord>),
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer).map(Self::Text)
    }
}

impl From<Event> for Delivery {
    fn from(event: Event) -> Self {
        Self {
            records: event
                .records
                .into_iter()
                .map(|record| Record::Parsed(record.into()))
                .collect(),
        }
    }
}

impl Delivery {
    /// The records in a file of Lambda's failure objects or `record-skipped` log lines, one after another.
    pub fn from_saved(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Saved {
            /// The whole event, as JSON in a string.
            payload: Option<String>,
            record: Option<Record>,
            event: Option<String>,
        }
        let mut records = vec![];
        for saved in serde_json::Deserializer::from_slice(bytes).into_iter::<Saved>() {
            let saved = saved.map_err(|error| error.to_string())?;
            if let Some(payload) = saved.payload {
                let event: Self = serde_json::from_str(&payload)
                    .map_err(|error| format!("its payload: {error}"))?;
                records.extend(event.records);
            } else if saved.event.as_deref() == Some("record-skipped") {
                records.extend(saved.record);
            } else {
                return Err(
                    "it is neither a failure object with a payload nor a record-skipped line"
                        .into(),
                );
            }
        }
        Ok(Self { records })
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = Result<EventRecord, StoreError>> {
        self.records.iter().map(|record| match record {
            Record::Parsed(record) => Ok(EventRecord::clone(record)),
            Record::Text(text) => serde_json::from_str(text.get()).map_err(|error| {
                StoreError::Corrupt(format!("its stream record is malformed: {error}"))
            }),
        })
    }

    /// One record, to log.
    pub(crate) fn record(&self, position: usize) -> Value {
        match &self.records[position] {
            Record::Parsed(record) => serde_json::to_value(record).unwrap_or_default(),
            Record::Text(text) => {
                serde_json::from_str(text.get()).unwrap_or_else(|_| text.get().into())
            }
        }
    }
}
