limits:
  streams: { concurrent: 5, timeout: 2min }
