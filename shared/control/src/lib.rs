//! Changes to a Weir namespace, such as applying its policy.
