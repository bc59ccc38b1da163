{{- $monitoring := .Values.monitoring }}
{{- $metadata := include "casework.metadata" (list . "") | fromYaml }}

{{- if $monitoring.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- merge (deepCopy $metadata) (pick $monitoring.podMonitor "labels") | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "casework.selector" (list . "") | nindent 6 }}
  podMetricsEndpoints:
    - port: admin
      interval: {{ $monitoring.podMonitor.interval }}
      # The dashboards and alerts know the services by these job names.
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: casework-$1
{{- end }}

{{- if $monitoring.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (deepCopy $metadata) (pick $monitoring.alerts "labels") | toYaml | nindent 2 }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}

{{- if $monitoring.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- $own := include "casework.metadata" (list . "dashboards") | fromYaml }}
  {{- merge $own (pick $monitoring.dashboards "labels") | toYaml | nindent 2 }}
data:
  {{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
  casework-{{ base $path }}: |
    {{- $.Files.Get $path | nindent 4 }}
  {{- end }}
{{- end }}
