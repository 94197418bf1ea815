# Organisations hold API keys. A call is charged to its key and to the key's organisation.

decimals: { usd: 6 }

resources:
  small-model:
    counts_toward: [all-models]
    prices: { usd: { input_tokens: 0.15/1M, cached_tokens: 0.075/1M, output_tokens: 0.60/1M } }
  large-model:
    counts_toward: [all-models]
    prices: { usd: { input_tokens: 2.50/1M, cached_tokens: 0.25/1M, output_tokens: 10/1M } }

plans:
  # For organisations: a monthly budget over all models.
  team:
    child_plan: team-key
    resources:
      large-model:
        limits: { tpm: { unit: output_tokens, rate: 500000/min } }
      all-models:
        limits: { budget: { unit: usd, capacity: 500, reset: billing } }
  free:
    child_plan: free-key
    resources:
      all-models:
        limits: { budget: { unit: usd, capacity: 0.05, reset: billing } }

  # For keys, so that one cannot take all that its organisation has.
  team-key:
    resources:
      all-models:
        limits: { rpm: { rate: 600/min }, streams: { concurrent: 2, timeout: 2min } }
  free-key:
    resources:
      all-models:
        limits: { rpm: { rate: 20/min }, streams: { concurrent: 1, timeout: 2min } }
  unknown-key: { mode: disabled }

# Only a key with no organisation falls through to this.
prefixes:
  "key:": unknown-key

entities:
  org:acme: { plan: team }
  key:chatbot: { parent: org:acme }
  key:indexer: { parent: org:acme }

  org:tiny: { plan: free }
  key:laptop: { parent: org:tiny }
