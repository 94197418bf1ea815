# Asks Weir on port 8080 before it passes a request to your API on 3000.
http:
  routers:
    api:
      rule: PathPrefix(`/`)
      middlewares: [add-weir-token, weir, remove-weir-token]
      service: api

  middlewares:
    # forwardAuth adds no headers of its own, so the token is put on the request and then taken off.
    add-weir-token:
      headers:
        customRequestHeaders:
          X-Weir-Token: '{{ env "WEIR_TOKEN" }}'
    weir:
      forwardAuth:
        address: http://127.0.0.1:8080/gate/forward-auth
        # If true, a proxy in front could pass on a client's own X-Forwarded-Uri, which would pick the rule.
        trustForwardHeader: false
        maxResponseBodySize: 1048576
        # These go to your API. Traefik cannot give them to the client of an admitted request.
        authResponseHeaders: [X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset, RateLimit, RateLimit-Policy]
    remove-weir-token:
      headers:
        customRequestHeaders:
          X-Weir-Token: ""

  services:
    api:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
