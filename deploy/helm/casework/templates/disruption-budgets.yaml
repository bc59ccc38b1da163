{{- if .Values.disruptionBudget.enabled }}
{{- range $service, $_ := include "casework.ports" . | fromYaml }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "casework.metadata" (list $ $service) | nindent 2 }}
spec:
  maxUnavailable: {{ $.Values.disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "casework.selector" (list $ $service) | nindent 6 }}
{{- end }}
{{- end }}
