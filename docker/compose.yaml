# Three replicas behind nginx on localhost:50051, Prometheus on port 9090 and Grafana on 3000:
#   docker compose -f docker/compose.yaml up
name: tensord

x-replica: &replica
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment:
    TENSORD_LOG_FORMAT: json
    TENSORD_METRICS_LISTEN: 0.0.0.0:9464
  mem_limit: 2g
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Longer than the server's --drain_timeout.
  stop_grace_period: 45s
  restart: unless-stopped

services:
  tensord-1: *replica
  tensord-2: *replica
  tensord-3: *replica

  nginx:
    image: nginx:1.28-alpine
    # Loopback only, because these replicas ask for no token.
    ports: ["127.0.0.1:50051:50051"]
    # A client that vanishes while a reply is on its way is given up after 100 s, not 15 minutes.
    sysctls: {net.ipv4.tcp_retries2: 8}
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    # nginx looks names up only when it starts, so it restarts when a replica is replaced.
    depends_on:
      tensord-1: &healthy {condition: service_healthy, restart: true}
      tensord-2: *healthy
      tensord-3: *healthy
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus.yaml:/etc/prometheus/prometheus.yml:ro"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    # Anyone on this machine may look, and nobody can sign in.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/tensord.json
    volumes:
      - ./grafana/dashboard.json:/etc/grafana/tensord.json:ro
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/tensord.yaml:ro
    restart: unless-stopped
