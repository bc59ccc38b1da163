# Casework's four services on PostgreSQL, with traces, metrics and dashboards. Run ./init.sh first.
name: casework

x-service: &service
  image: casework:local
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Calls in flight get 20 seconds, and then telemetry is flushed.
  stop_grace_period: 30s

x-telemetry: &telemetry
  CASEWORK_ADMIN_LISTEN: 0.0.0.0:7479
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4317
  # Prometheus scrapes the metrics.
  OTEL_METRICS_EXPORTER: none

x-service-token: &service-token
  CASEWORK_SERVICE_TOKEN: ${CASEWORK_SERVICE_TOKEN:?run ./init.sh first}

services:
  gateway:
    <<: *service
    command: [serve, gateway]
    environment:
      <<: *telemetry
      CASEWORK_LISTEN: 0.0.0.0:7480
      CASEWORK_EXECUTOR: http://executor:7470
    ports: ["127.0.0.1:7480:7480"]
    depends_on: [executor]

  executor:
    <<: *service
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    command: [serve, executor]
    environment:
      <<: [*telemetry, *service-token]
      CASEWORK_LISTEN: 0.0.0.0:7470
      CASEWORK_PROJECTOR: http://projector:7471
      CASEWORK_CHECKS: http://checks:7472
      CASEWORK_DATABASE: postgres://casework:${POSTGRES_PASSWORD:?run ./init.sh first}@postgres:5432/casework
      CASEWORK_AUTH: /etc/casework/auth.toml
    volumes:
      - {type: bind, source: ./auth.toml, target: /etc/casework/auth.toml, read_only: true}
    ports: ["127.0.0.1:7470:7470"]
    depends_on:
      postgres: {condition: service_healthy}
      projector: {condition: service_started}
      checks: {condition: service_started}

  projector:
    <<: *service
    command: [serve, projector]
    environment:
      <<: [*telemetry, *service-token]
      CASEWORK_LISTEN: 0.0.0.0:7471

  checks:
    <<: *service
    command: [serve, checks]
    environment:
      <<: [*telemetry, *service-token]
      CASEWORK_LISTEN: 0.0.0.0:7472

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: casework
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./init.sh first}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, since the server that initialises the database answers on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=casework]
      interval: 2s
      retries: 30

  collector:
    image: otel/opentelemetry-collector:0.135.0
    restart: unless-stopped
    volumes: ["./collector.yaml:/etc/otelcol/config.yaml:ro"]
    # For the spans of your own workers and backends.
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    depends_on: [tempo]

  tempo:
    image: grafana/tempo:2.8.2
    restart: unless-stopped
    command: [-config.file=/etc/tempo.yaml]
    volumes: ["./tempo.yaml:/etc/tempo.yaml:ro", "tempo:/var/tempo"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/casework/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run ./init.sh first}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/casework/dashboards/service-health.json
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/casework.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/casework.yaml:ro
      - ../helm/casework/dashboards:/etc/casework/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus, tempo]

volumes:
  postgres:
  tempo:
  prometheus:
  grafana:
