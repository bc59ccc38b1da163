{{- range $service, $port := include "casework.ports" . | fromYaml }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "casework.metadata" (list $ $service) | nindent 2 }}
spec:
  {{- if has $service (list "projector" "checks") }}
  # Headless: the executor follows the name's addresses, and spreads calls over them itself.
  clusterIP: None
  {{- end }}
  selector:
    {{- include "casework.selector" (list $ $service) | nindent 4 }}
  ports:
    - name: api
      port: {{ $port }}
      targetPort: api
      appProtocol: {{ if $.Values.tls.secretName }}https{{ else }}kubernetes.io/h2c{{ end }}
{{- end }}
