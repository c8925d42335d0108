# With: tollgate gateway --rules rules.toml --check-headers ingress-nginx --deny-status 403
# List the controller's pods in trusted_proxies.
#
# auth-url alone enforces the limits, but a denial is then a bare 403. The snippets make it a 429 with its headers.
# They need allow-snippet-annotations: "true" and annotations-risk-level: Critical in the controller's ConfigMap.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: api
  annotations:
    nginx.ingress.kubernetes.io/auth-url: http://tollgate-gateway.default.svc.cluster.local:8390/
    nginx.ingress.kubernetes.io/auth-snippet: |
      # The controller's own URL has the Host header, and a request line can name another host. The last URL counts.
      proxy_set_header X-Original-URL $scheme://$host$request_uri;
      # The gateway would trust your tier_header, so it may not come from the caller.
      proxy_set_header X-Tier "";
      proxy_set_header X-Tollgate-Body 1;
    nginx.ingress.kubernetes.io/configuration-snippet: |
      auth_request_set $tollgate_status $upstream_status;
      auth_request_set $tollgate_limit $upstream_http_x_ratelimit_limit;
      auth_request_set $tollgate_remaining $upstream_http_x_ratelimit_remaining;
      auth_request_set $tollgate_reset $upstream_http_x_ratelimit_reset;
      auth_request_set $tollgate_retry $upstream_http_retry_after;
      auth_request_set $tollgate_ietf $upstream_http_ratelimit;
      auth_request_set $tollgate_policy $upstream_http_ratelimit_policy;
      auth_request_set $tollgate_origin $upstream_http_access_control_allow_origin;
      auth_request_set $tollgate_credentials $upstream_http_access_control_allow_credentials;
      auth_request_set $tollgate_expose $upstream_http_access_control_expose_headers;
      auth_request_set $tollgate_vary $upstream_http_vary;
      auth_request_set $tollgate_type $upstream_http_content_type;
      auth_request_set $tollgate_body $upstream_http_x_tollgate_body;
      add_header X-RateLimit-Limit $tollgate_limit always;
      add_header X-RateLimit-Remaining $tollgate_remaining always;
      add_header X-RateLimit-Reset $tollgate_reset always;
      add_header RateLimit $tollgate_ietf always;
      add_header RateLimit-Policy $tollgate_policy always;
      add_header Access-Control-Expose-Headers $tollgate_expose always;
      add_header Vary $tollgate_vary always;
      # nginx turns a check's 403 into 403, and any other refusal into 500.
      error_page 403 500 = @tollgate_refused;
    # Only one Ingress of a host may have this annotation.
    nginx.ingress.kubernetes.io/server-snippet: |
      location @tollgate_refused {
        types {}
        default_type "";
        add_header Content-Type $tollgate_type always;
        add_header Retry-After $tollgate_retry always;
        add_header X-RateLimit-Limit $tollgate_limit always;
        add_header X-RateLimit-Remaining $tollgate_remaining always;
        add_header X-RateLimit-Reset $tollgate_reset always;
        add_header RateLimit $tollgate_ietf always;
        add_header RateLimit-Policy $tollgate_policy always;
        add_header Access-Control-Allow-Origin $tollgate_origin always;
        add_header Access-Control-Allow-Credentials $tollgate_credentials always;
        add_header Access-Control-Expose-Headers $tollgate_expose always;
        add_header Vary $tollgate_vary always;
        if ($tollgate_status ~ 50[234]$) {
          return 503 $tollgate_body;
        }
        # No check was made if the controller's own allowlist has refused the request.
        if ($tollgate_status !~ ^(403)?$) {
          return 500 $tollgate_body;
        }
        # A [[deny]] has no limit.
        if ($tollgate_limit = "") {
          return 403 $tollgate_body;
        }
        return 429 $tollgate_body;
      }
spec:
  ingressClassName: nginx
  rules:
    - host: api.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: api
                port:
                  number: 3000
