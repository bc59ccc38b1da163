{{- $ingress := .Values.ingress }}
{{- if $ingress.enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "casework.metadata" (list . "gateway") | nindent 2 }}
  annotations:
    {{- toYaml $ingress.annotations | nindent 4 }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ . }}
  {{- end }}
  # Callers send bearer tokens, so the host always has TLS.
  tls:
    - hosts: [{{ required "set ingress.host" $ingress.host | quote }}]
      {{- with $ingress.tlsSecretName }}
      secretName: {{ . }}
      {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "casework.name" (list . "gateway") }}
                port: {name: api}
{{- end }}
