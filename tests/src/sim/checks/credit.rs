//! Credit is money: none is made, and none is lost.

use weir_rules::LimitStatus;

use crate::sim::checked::Checked;
use crate::sim::model::Purse;

/// Credit added equals credit spent, expired, taken back and left, where Weir says what is left. The whole balance
/// is the model's too. Up to `doubt` may have gone to acquires that got no answer, and the purse is charged what did.
pub fn books_balance(purse: &mut Purse, status: &LimitStatus, doubt: i64) -> Checked {
    purse.spend((purse.remaining() - status.remaining).clamp(0, doubt));
    let books = purse.books;
    let left = status.credits.unwrap_or(0) as i64;
    if books.added == books.spent + books.expired + books.taken_back + left
        && status.remaining == purse.remaining()
    {
        return Ok(());
    }
    let LimitStatus {
        entity,
        resource,
        remaining,
        ..
    } = status;
    Err(format!(
        "wrong credit: {entity} has {remaining} on {resource}, of which {left} is credit, and the model has {}: {purse:?}",
        purse.remaining()
    ))
}
