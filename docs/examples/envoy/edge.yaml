domain: edge
descriptors:
  - key: remote_address
    rate_limit: { unit: second, requests_per_unit: 10 }
  - key: plan
    value: free
    descriptors:
      - key: api_key
        rate_limit: { name: free-plan, unit: year, requests_per_unit: 1000 }
