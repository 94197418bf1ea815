# For `weir dev --gate` and `weir serve --gate`. docs/gate.md has every key.
namespace: default

entity:
  - { from: header, name: X-API-Key } # key:THE-KEY
  - { from: bearer } # token: and the token's SHA-256
  # To admit callers without a key, by their address, add:
  # - { from: address }
trusted_proxies: [127.0.0.1]

rules:
  - { path: /health, free: true }
  - { path: /static/**, free: true }
  - { method: OPTIONS, path: /**, free: true } # A browser's preflight has no key.
  - { method: GET, path: /search/**, resource: search }
  - { method: POST, path: /images, resource: images, consume: { credits: 5 } }

no_key: 401
no_rule: 404
