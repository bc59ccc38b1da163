image:
  # Required: where you pushed the image that deploy/Dockerfile builds.
  repository: ""
  # The chart's appVersion, if empty. A digest takes its place.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Keys of Secrets that you create. The chart makes none, and no pod starts without them.
secrets:
  # A postgres:// URL.
  database: {name: casework, key: database-url}
  # The TOML file of API keys and OIDC issuers.
  auth: {name: casework, key: auth.toml}
  # What the executor shows the projector and the checks: 16 characters or more.
  serviceToken: {name: casework, key: service-token}

# TLS on every service's own port. The admin port, for probes and metrics, stays plain.
tls:
  # A Secret with tls.crt and tls.key, whose certificate names all four Services as NAME.NAMESPACE.svc. Empty for no TLS.
  secretName: ""
  # The key in that Secret of the authority that signed it. Empty where the image trusts the authority already.
  caKey: ca.crt

# How long a stopping pod goes on serving after it fails readiness. The executor looks replicas up every 5 seconds, so
# keep this above 5 plus the time for which the cluster's DNS caches an answer.
drainDelaySeconds: 15

# How long a pod may take to start. An executor that is killed in a schema migration begins it again.
startupSeconds: 600

# Each service has replicas, autoscaling (which needs the metrics server, and replaces `replicas`), resources, and env:
# more variables in the form of a container's, for any setting in `casework serve SERVICE --help`.

gateway:
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 10, cpuPercent: 70}
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 512Mi}
  env: []
  # Where users reach the gateway. The ingress's host, if empty.
  publicUrl: ""
  # Origins whose pages may call the API.
  corsOrigins: []

executor:
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 6, cpuPercent: 70}
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}
  env: []
  # For each replica. PostgreSQL must allow this for all of them, and for one more during an upgrade.
  databaseConnections: 10

projector:
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 10, cpuPercent: 70}
  resources:
    requests: {cpu: 250m, memory: 64Mi}
    limits: {memory: 512Mi}
  env: []

checks:
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 10, cpuPercent: 70}
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 512Mi}
  env: []
  # The application's check hooks, as the entries of a --hooks file. Set a token_env's variable in `env`.
  #   - {name: budgets, url: "http://budgets.finance.svc:7490", commands: [answer], workflows: [expense-claim]}
  hooks: []

# For the pods of every service.
pods:
  annotations: {}
  labels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  # Replicas are spread over these, where the cluster has room.
  spreadOver: [kubernetes.io/hostname, topology.kubernetes.io/zone]

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Allowed besides: calls between the services, DNS, and the ports in tracing.endpoint, in the hooks' URLs and in the
# gateway's CASEWORK_OIDC_ISSUER.
networkPolicy:
  enabled: true
  # Who may call the gateway and the executor. By default, the pods of this namespace. Add your ingress controller,
  # and any workers, backends and hooks that run elsewhere.
  clients:
    - podSelector: {}
  # Who may scrape metrics. Add your Prometheus.
  scrapers:
    - podSelector: {}
  # How the executor reaches PostgreSQL, pgbouncer and OIDC issuers. Narrow it with `to`.
  executorEgress:
    - ports: [{port: 5432}, {port: 6432}, {port: 443}]
  # More rules for every service, as where a hook's Service has another port than its pods.
  extraEgress: []

# Routes one host to the gateway.
ingress:
  enabled: false
  host: ""
  className: ""
  annotations: {}
  # The host's certificate. Empty where the controller has its own.
  tlsSecretName: ""

tracing:
  # An OTLP receiver, such as http://collector.monitoring.svc:4317. Empty for no traces.
  endpoint: ""
  protocol: grpc
  # The share of new traces to keep. A caller's own choice is followed.
  sampleRatio: 0.1

monitoring:
  # These two need the Prometheus operator.
  podMonitor: {enabled: false, interval: 15s, labels: {}}
  alerts: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboards: {enabled: false, labels: {grafana_dashboard: "1"}}
