limits:
  trial: { capacity: 100, reset: never }
plans:
  paid:
    limits: { trial: null, rpm: { rate: 600/min } }
