limits:
  a: &a {rate: 0.5/s, capacity: 2}
  b: {<<: *a, capacity: 7}
  c: {capacity: 9, reset_after: 5h}
  d: {capacity: 5, reset: "0 0 * * MON"}
