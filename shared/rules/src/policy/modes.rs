//! What a policy can say to do in place of enforcing its limits.

use serde::{Deserialize, Serialize};

use crate::value::Invalid;

/// `enforce` charges the limits, `disabled` refuses with 403, and `bypass` admits and meters without charging them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Enforce,
    Disabled,
    Bypass,
}

/// What to answer while the table cannot be reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum OnUnavailable {
    #[default]
    Block,
    Allow,
}

impl std::str::FromStr for OnUnavailable {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text {
            "block" => Ok(Self::Block),
            "allow" => Ok(Self::Allow),
            _ => Err(Invalid::value(text, "is neither block nor allow")),
        }
    }
}

impl std::str::FromStr for Mode {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text {
            "enforce" => Ok(Self::Enforce),
            "disabled" => Ok(Self::Disabled),
            "bypass" => Ok(Self::Bypass),
            _ => Err(Invalid::value(
                text,
                "is not a mode: use enforce, disabled or bypass",
            )),
        }
    }
}
