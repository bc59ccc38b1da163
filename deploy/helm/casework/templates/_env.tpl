{{/* A service's settings. */}}
{{- define "casework.env" -}}
{{- $root := first . }}
{{- $service := last . }}
{{- $values := $root.Values -}}
- {name: CASEWORK_LISTEN, value: "0.0.0.0:{{ include "casework.port" . }}"}
- {name: CASEWORK_ADMIN_LISTEN, value: "0.0.0.0:{{ include "casework.adminPort" . }}"}
- {name: CASEWORK_DRAIN_DELAY, value: "{{ $values.drainDelaySeconds }}s"}

{{- if $values.tls.secretName }}
- {name: CASEWORK_TLS_CERT, value: /etc/casework/tls/tls.crt}
- {name: CASEWORK_TLS_KEY, value: /etc/casework/tls/tls.key}
{{- with $values.tls.caKey }}
- {name: CASEWORK_TLS_CA, value: /etc/casework/tls/{{ . }}}
{{- end }}
{{- end }}

{{- if eq $service "gateway" }}
- {name: CASEWORK_EXECUTOR, value: {{ include "casework.url" (list $root "executor") | quote }}}
{{- with $values.gateway.publicUrl | default (ternary (print "https://" $values.ingress.host) "" $values.ingress.enabled) }}
- {name: CASEWORK_PUBLIC_URL, value: {{ quote . }}}
{{- end }}
{{- with $values.gateway.corsOrigins }}
- {name: CASEWORK_CORS_ORIGINS, value: {{ join "," . | quote }}}
{{- end }}
{{- else }}
- {name: CASEWORK_SERVICE_TOKEN, valueFrom: {secretKeyRef: {{ toJson $values.secrets.serviceToken }}}}
{{- end }}

{{- if eq $service "executor" }}
- {name: CASEWORK_PROJECTOR, value: {{ include "casework.url" (list $root "projector") | quote }}}
- {name: CASEWORK_CHECKS, value: {{ include "casework.url" (list $root "checks") | quote }}}
- {name: CASEWORK_AUTH, value: /etc/casework/auth/auth.toml}
- {name: CASEWORK_DATABASE, valueFrom: {secretKeyRef: {{ toJson $values.secrets.database }}}}
- {name: CASEWORK_DATABASE_CONNECTIONS, value: {{ quote $values.executor.databaseConnections }}}
{{- end }}

{{- if and (eq $service "checks") $values.checks.hooks }}
- {name: CASEWORK_HOOKS, value: /etc/casework/hooks/hooks.toml}
{{- end }}

{{- with $values.tracing.endpoint }}
- {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
- {name: OTEL_RESOURCE_ATTRIBUTES, value: "k8s.namespace.name={{ $root.Release.Namespace }},k8s.pod.name=$(POD_NAME)"}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
- {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: {{ $values.tracing.protocol }}}
- {name: OTEL_TRACES_SAMPLER, value: parentbased_traceidratio}
- {name: OTEL_TRACES_SAMPLER_ARG, value: {{ quote $values.tracing.sampleRatio }}}
- {name: OTEL_METRICS_EXPORTER, value: none}
{{- end }}
{{- end }}
