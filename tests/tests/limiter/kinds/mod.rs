//! The limits that people sell. Most tests run on each [`Layout`](customer::Layout), with the aggregator stopped.

mod child_plans;
mod concurrency;
mod credit;
mod customer;
mod lockout;
mod prices;
mod rolling;
mod shadow;
mod sizes;
mod unmetered;
