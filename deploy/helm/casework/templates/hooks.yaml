{{- if .Values.checks.hooks }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "casework.metadata" (list . "checks") | nindent 2 }}
data:
  hooks.toml: |
    {{- include "casework.hooks" . | nindent 4 }}
{{- end }}
