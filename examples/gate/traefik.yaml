# Traefik on port 8000, with the routes in traefik-routes.yaml.
# From this folder: traefik --configFile traefik.yaml, with WEIR_TOKEN set if weir serve has tokens.
global:
  checkNewVersion: false
  sendAnonymousUsage: false

entryPoints:
  web:
    address: 127.0.0.1:8000

providers:
  file:
    filename: traefik-routes.yaml
