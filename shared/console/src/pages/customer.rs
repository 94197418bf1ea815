//! The customer page.

use crate::failure::{Failure, Outcome};
use crate::visit::Visit;

pub async fn route(_visit: &Visit<'_>) -> Outcome {
    Err(Failure::no_page())
}
