//! The small values that everything else is made of. Each is checked once, when it is made.

mod amounts;
mod decimal;
mod encoding;
mod invalid;
pub(crate) mod millis;
mod names;
mod price;
mod quantity;
mod rate;
mod threshold;
pub(crate) mod ticks;
mod time;

pub use amounts::{Amounts, Count, Counts, MAX_AMOUNT};
pub use decimal::Decimal;
pub(crate) use encoding::{serde_as_text, unset};
pub use invalid::Invalid;
pub(crate) use invalid::require;
pub use names::{BucketId, Id, Name, Namespace};
pub use price::{Decimals, Price, PriceList, places_of};
pub use quantity::{MAX_PLACES, Quantities, Quantity};
pub use rate::Rate;
pub use threshold::{Percent, Threshold};
pub use time::{Period, Time};
