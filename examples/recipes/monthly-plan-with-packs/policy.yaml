limits:
  monthly: { unit: images, capacity: 1000, reset: billing }
