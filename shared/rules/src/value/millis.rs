//! A [`Time`] as a number of milliseconds, which is shorter than its text. For `#[serde(with)]`.

use serde::{Deserialize, Deserializer, Serializer};

use super::time::Time;

pub fn serialize<S: Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_i64(time.millis())
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
    i64::deserialize(deserializer).map(Time::from_millis)
}

pub mod optional {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::value::time::Time;

    pub fn serialize<S: Serializer>(time: &Option<Time>, serializer: S) -> Result<S::Ok, S::Error> {
        time.map(Time::millis).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Time>, D::Error> {
        Ok(Option::deserialize(deserializer)?.map(Time::from_millis))
    }
}
