//! An embedded DynamoDB for weir dev and the tests.
