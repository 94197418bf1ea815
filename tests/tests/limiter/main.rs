//! Decisions: what the limiter admits, charges and returns.

mod calendar;
mod cascade;
mod changes;
mod coalescing;
mod costs;
mod dynamodb;
mod fleet;
mod idempotency;
mod kinds;
mod leases;
mod outages;
mod overload;
mod prefetch;
mod refusal_counts;
mod refusals;
mod setups;
mod shards;
mod stored_format;
mod table;
mod textbook;
mod widest_call;
