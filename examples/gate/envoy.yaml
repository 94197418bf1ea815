# Envoy on port 8000, asking Weir on 8080 before it passes a request to your API on 3000.
# This file follows Envoy's documentation, but has not been run. Run: envoy -c envoy.yaml
static_resources:
  listeners:
    - address:
        socket_address: { address: 127.0.0.1, port_value: 8000 }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: api
                # Adds the client's address to X-Forwarded-For. Without it, the client writes the whole header.
                use_remote_address: true
                route_config:
                  virtual_hosts:
                    - name: api
                      domains: ["*"]
                      routes:
                        - match: { prefix: / }
                          route: { cluster: api }
                http_filters:
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      transport_api_version: V3
                      failure_mode_allow: false
                      status_on_error: { code: ServiceUnavailable }
                      # By default Weir would not get the key, the address or a method override.
                      allowed_headers:
                        patterns:
                          - safe_regex: { regex: "[^:].*" }
                      http_service:
                        server_uri: { uri: "http://127.0.0.1:8080", cluster: weir, timeout: 5s }
                        path_prefix: /gate/envoy
                        # If weir serve has tokens:
                        # authorization_request:
                        #   headers_to_add: [{ key: X-Weir-Token, value: THE-TOKEN }]
                        authorization_response:
                          allowed_client_headers_on_success:
                            patterns:
                              - prefix: x-ratelimit-
                              - prefix: ratelimit
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

  clusters:
    - name: weir
      load_assignment:
        cluster_name: weir
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: { address: 127.0.0.1, port_value: 8080 }
    - name: api
      load_assignment:
        cluster_name: api
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: { address: 127.0.0.1, port_value: 3000 }
