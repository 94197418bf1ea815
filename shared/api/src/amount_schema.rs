//! The schemas of amounts, whose bounds depend on where they stand.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use weir_rules::{MAX_AMOUNT, MAX_UNITS, Name};

use crate::amount::Amount;

/// An amount in a body.
pub(crate) struct StatedAmount;

/// An amount for each unit, in a body.
pub(crate) struct StatedAmounts;

/// An amount for each unit, in usage.
pub(crate) struct Totals;

impl JsonSchema for Amount {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "SignedAmount".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "number"})
    }
}

impl JsonSchema for StatedAmount {
    fn schema_name() -> Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "number",
            "description": "With at most its unit's `decimals`. For a unit that has none, a whole number in digits only.",
            "minimum": 0,
            "maximum": MAX_AMOUNT,
        })
    }
}

impl JsonSchema for StatedAmounts {
    fn schema_name() -> Cow<'static, str> {
        "Amounts".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "description": "An amount for each unit.",
            "maxProperties": MAX_UNITS,
            "propertyNames": generator.subschema_for::<Name>(),
            "additionalProperties": generator.subschema_for::<StatedAmount>(),
        })
    }
}

impl JsonSchema for Totals {
    fn schema_name() -> Cow<'static, str> {
        "Totals".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "description": "By unit, net of refunds.",
            "additionalProperties": {"type": "number"},
        })
    }
}
