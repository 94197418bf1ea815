//! Tests of a policy: scenarios of calls at stated times, and what must come of them. `docs/testing-policies.md` has the format.
//!
//! Each module imports only from those above it:
//!
//! | Module | Holds |
//! |---|---|
//! | `step` | A scenario, as data |
//! | `values`, `read` | Reading a file of scenarios |
//! | `rig` | The API's handlers on a fresh table and a virtual clock |
//! | `judge` | Comparing answers with what a step expects |
//! | `run` | Running a scenario |

mod judge;
mod read;
mod rig;
mod run;
mod step;
mod values;

pub use judge::Unmet;
pub use read::read;
pub use rig::Error;
pub use run::run;
pub use step::Scenario;
