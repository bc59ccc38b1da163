# Turns on all that the chart has. The tests add the addresses of a hook and of a trace receiver.
image:
  repository: registry.example.com/casework
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  pullSecrets: [{name: registry}]
tls: {secretName: casework-tls}
drainDelaySeconds: 3
gateway:
  autoscaling: {enabled: true}
  corsOrigins: ["https://app.example.com", "https://admin.example.com"]
executor:
  autoscaling: {enabled: true}
  databaseConnections: 5
  env: [{name: CASEWORK_CASE_RETENTION, value: 90d}]
projector:
  autoscaling: {enabled: true, minReplicas: 1}
  env: [{name: CASEWORK_DRAIN_DELAY, value: 4s}]
checks:
  autoscaling: {enabled: true, minReplicas: 1}
  env: [{name: HOOK_TOKEN, valueFrom: {secretKeyRef: {name: casework, key: service-token}}}]
pods:
  annotations: {example.com/team: payments}
  labels: {tier: backend}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{key: dedicated, operator: Exists}]
  priorityClassName: system-cluster-critical
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 1, preference: {matchExpressions: [{key: fast, operator: Exists}]}}
disruptionBudget: {maxUnavailable: 25%}
networkPolicy:
  clients: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
  scrapers: []
  extraEgress: [{ports: [{port: 8443}]}]
ingress: {enabled: true, host: cases.example.com, className: public, tlsSecretName: cases}
tracing: {protocol: http/protobuf, sampleRatio: 1}
monitoring:
  podMonitor: {enabled: true, labels: {release: monitoring}}
  alerts: {enabled: true, labels: {release: monitoring}}
  dashboards: {enabled: true}
