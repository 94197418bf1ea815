//! Reads Weir policy files, YAML or JSON, and places each mistake.
