# Traefik's dynamic configuration, with: tollgate gateway --rules rules.toml
http:
  routers:
    api:
      rule: PathPrefix(`/`)
      middlewares: [clear-tier, tollgate]
      service: api
  middlewares:
    # The gateway would trust your tier_header, so it may not come from the caller.
    clear-tier:
      headers:
        customRequestHeaders:
          X-Tier: ""
    tollgate:
      forwardAuth:
        address: http://127.0.0.1:8390
        trustForwardHeader: false
        # Traefik can hand these to the backend, but not to the caller of an allowed request.
        authResponseHeaders: [X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset]
  services:
    api:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
