//! The kinds of name, each checked once, when it is made.

use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr, sync::Arc, sync::LazyLock};

use super::encoding::serde_as_text;
use super::invalid::Invalid;

macro_rules! name {
    ($(#[$doc:meta])* $type:ident, $rule:literal, $valid:expr) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $type(Arc<str>);

        impl FromStr for $type {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                let valid: fn(&str) -> bool = $valid;
                if valid(text) { Ok(Self(text.into())) } else { Err(Invalid::value(text, $rule)) }
            }
        }

        impl Deref for $type {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $type {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }

        serde_as_text!($type);
    };
}

name!(
    /// An entity or a resource. It holds no control character, so keys can use one as a separator.
    Id,
    "is not an id: use 1 to 256 bytes without control characters",
    |text| (1..=256).contains(&text.len()) && !text.contains(char::is_control)
);

name!(
    /// A limit, a unit or a plan.
    Name,
    "is not a name: use a letter, then up to 63 letters, digits, '_', '.' or '-'",
    |text| text.len() <= 64
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
);

name!(
    /// A tenant or environment, with its own policy, buckets and usage.
    Namespace,
    "is not a namespace: use 1 to 63 lower-case letters, digits or '-', not starting with '-'",
    |text| (1..=63).contains(&text.len())
        && !text.starts_with('-')
        && text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
);

impl Name {
    /// The unit that every request spends unless it says otherwise.
    pub fn requests() -> Self {
        static REQUESTS: LazyLock<Name> = LazyLock::new(|| Name("requests".into()));
        REQUESTS.clone()
    }

    /// The name of the deployment's default limit.
    pub(crate) fn default_limit() -> Self {
        Self("default".into())
    }
}

impl Id {
    /// The resource of a request that names none.
    pub fn default_resource() -> Self {
        Self("default".into())
    }
}

impl Default for Namespace {
    fn default() -> Self {
        Self("default".into())
    }
}

/// One entity's use of one resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BucketId {
    pub namespace: Namespace,
    pub entity: Id,
    pub resource: Id,
}
