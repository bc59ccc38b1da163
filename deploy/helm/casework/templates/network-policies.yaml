{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- $calls := dict "gateway" (list "executor") "executor" (list "projector" "checks") "projector" list "checks" list }}
{{- range $service, $port := include "casework.ports" . | fromYaml }}

{{- /* A rule with no peers would let everyone in, so an empty list must give no rule. */}}
{{- $callers := ternary $policy.clients list (has $service (list "gateway" "executor")) }}
{{- range $caller, $called := $calls }}
{{- if has $service $called }}
{{- $labels := include "casework.selector" (list $ $caller) | fromYaml }}
{{- $callers = append $callers (dict "podSelector" (dict "matchLabels" $labels)) }}
{{- end }}
{{- end }}

{{- $urls := compact (list $.Values.tracing.endpoint) }}
{{- if eq $service "checks" }}
{{- range $.Values.checks.hooks }}{{ $urls = append $urls .url }}{{ end }}
{{- end }}
{{- /* The console calls its provider to sign people in. */}}
{{- range (get $.Values $service).env }}
{{- if eq .name "CASEWORK_OIDC_ISSUER" }}{{ $urls = append $urls (.value | default "https://issuer") }}{{ end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "casework.metadata" (list $ $service) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "casework.selector" (list $ $service) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- with $callers }}
    - ports: [{port: {{ $port }}}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- with $policy.scrapers }}
    - ports: [{port: {{ include "casework.adminPort" $ }}}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range get $calls $service }}
    - ports: [{port: {{ include "casework.port" (list $ .) }}}]
      to:
        - podSelector:
            matchLabels:
              {{- include "casework.selector" (list $ .) | nindent 14 }}
    {{- end }}
    {{- range $urls }}
    - ports: [{port: {{ include "casework.portOf" . }}}]
    {{- end }}
    {{- if and (eq $service "executor") $policy.executorEgress }}
    {{- toYaml $policy.executorEgress | nindent 4 }}
    {{- end }}
    {{- with $policy.extraEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
{{- end }}
