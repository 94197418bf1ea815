//! The JSON Schemas of the types that are written in a form of their own. The rest derive theirs.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::calendar::{Cron, Reset, Zone};
use crate::limit::Limit;
use crate::spec::{LimitSpec, MAX_CRONS};
use crate::value::{
    Decimal, Id, MAX_AMOUNT, Name, Namespace, Percent, Period, Price, Quantity, Rate, Time,
};

macro_rules! schema {
    ($type:ident, $schema:tt) => {
        schema!($type, _generator, $schema);
    };
    ($type:ident, $generator:ident, $schema:tt) => {
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

schema!(Id, {
    "type": "string",
    "description": "An entity or a resource: 1 to 256 bytes of UTF-8 without control characters.",
    "minLength": 1,
    "maxLength": 256,
    "pattern": r"^[^\x00-\x1f\x7f-\x9f]+$",
});

schema!(Name, {
    "type": "string",
    "description": "A limit, a unit or a plan.",
    "pattern": "^[A-Za-z][A-Za-z0-9_.-]{0,63}$",
});

schema!(Namespace, {"type": "string", "pattern": "^[a-z0-9][a-z0-9-]{0,62}$"});

schema!(Time, {"type": "string", "format": "date-time"});

schema!(Decimal, {"type": "number", "description": "With at most 3 decimals."});

schema!(Quantity, {
    "type": "number",
    "description": "An amount of a unit: a whole number, unless the policy gives the unit `decimals`.",
    "minimum": 0,
    "maximum": MAX_AMOUNT,
});

schema!(Price, {
    "type": ["string", "number"],
    "description": "So much for one, or AMOUNT/COUNT.",
    "minimum": 0,
    "examples": ["2.50/1M", "0.04", "1/1000"],
});

schema!(Percent, {
    "type": "string",
    "description": "Above 0% and up to 1000%.",
    "pattern": r"^ *([0-9]+\.?[0-9]*|\.[0-9]+) *% *$",
    "examples": ["80%"],
});

schema!(Period, {
    "type": "string",
    "description": "A length of time in ms, s, min, h, day or week.",
    "pattern": r"^ *([0-9]+\.?[0-9]*|\.[0-9]+)? *[A-Za-z]+ *$",
    "examples": ["30s", "5h"],
});

schema!(Rate, {
    "type": "string",
    "description": "AMOUNT/PERIOD. Periods are in ms, s, min, h, day or week.",
    "pattern": r"^ *([0-9]+\.?[0-9]*|\.[0-9]+) */ *([0-9]+\.?[0-9]*|\.[0-9]+)? *[A-Za-z]+ *$",
    "examples": ["60/min", "0.5/s", "10/30s"],
});

schema!(Cron, {
    "type": "string",
    "description": "Minute, hour, day, month and weekday, or a word such as `@daily`.",
    "pattern": r"^\s*(@[A-Za-z]+|\S+(\s+\S+){4})\s*$",
    "examples": ["0 0 * * *", "@monthly"],
});

schema!(Zone, {
    "type": "string",
    "description": "An IANA time zone.",
    "minLength": 1,
    "examples": ["Europe/Oslo"],
});

schema!(Reset, generator, {
    "anyOf": [
        {"type": "string", "enum": ["billing", "never"]},
        generator.subschema_for::<Cron>(),
        {"type": "array", "minItems": 1, "maxItems": MAX_CRONS, "items": generator.subschema_for::<Cron>()},
    ],
});

impl JsonSchema for Limit {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "CheckedLimit".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<LimitSpec>()
    }
}
