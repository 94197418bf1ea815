//! Turns Weir's table stream into usage and metrics.
