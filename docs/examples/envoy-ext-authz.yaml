# For envoy -c, with: tollgate gateway --rules rules.toml --check-headers envoy
static_resources:
  listeners:
    - address:
        socket_address: { address: 127.0.0.1, port_value: 8080 }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: ingress
                # Without this, the caller chooses its own address.
                use_remote_address: true
                route_config:
                  virtual_hosts:
                    - name: api
                      domains: ["*"]
                      routes:
                        - match: { prefix: / }
                          route: { cluster: backend }
                http_filters:
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      # By default the gateway would see neither the caller's address nor its API key.
                      allowed_headers:
                        patterns: [{ safe_regex: { regex: ".*" } }]
                      disallowed_headers:
                        patterns:
                          # The gateway would trust your tier_header, so it may not come from the caller.
                          - exact: x-tier
                          - exact: connection
                          - exact: upgrade
                      # Otherwise a repeated header is joined into one value, which would be a new client.
                      encode_raw_headers: true
                      # For a gateway that is down, and for its own 503.
                      status_on_error: { code: ServiceUnavailable }
                      http_service:
                        # Keep the timeout above the longest max_wait, and set no path_prefix.
                        server_uri: { uri: "http://tollgate", cluster: tollgate, timeout: 10s }
                        authorization_response:
                          allowed_client_headers_on_success:
                            patterns:
                              - prefix: x-ratelimit-
                              - prefix: ratelimit
                              - exact: access-control-expose-headers
                              - exact: vary
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: tollgate
      load_assignment:
        cluster_name: tollgate
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: { address: 127.0.0.1, port_value: 8390 }
    - name: backend
      load_assignment:
        cluster_name: backend
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: { address: 127.0.0.1, port_value: 3000 }
