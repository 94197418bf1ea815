limits:
  rpm: { rate: 600/min }
  tighter: { rate: 20/min, shadow: true }
