# These limits apply to any key, even one that a client made up. docs/gate.md says how to admit only known ones.
resources:
  search:
    limits:
      hourly: { rate: 3/h }
  images:
    limits:
      trial: { unit: credits, capacity: 10, reset: never }
