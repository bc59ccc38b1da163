{{/* Each service's own port. Templates that take a service are given (list $ SERVICE). */}}
{{- define "casework.ports" -}}
{executor: 7470, projector: 7471, checks: 7472, gateway: 7480}
{{- end }}

{{- define "casework.adminPort" }}7479{{ end }}

{{- define "casework.fullName" -}}
{{ ternary .Release.Name (printf "%s-casework" .Release.Name) (contains "casework" .Release.Name) | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "casework.name" -}}
{{ include "casework.fullName" (first .) }}-{{ last . }}
{{- end }}

{{/* With the service "", it selects the pods of all four. */}}
{{- define "casework.selector" -}}
app.kubernetes.io/name: casework
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "casework.labels" -}}
{{- $root := first . -}}
{{ include "casework.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ $root.Chart.Name }}-{{ $root.Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "casework.metadata" -}}
name: {{ include "casework.name" . | trimSuffix "-" }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "casework.labels" . | nindent 2 }}
{{- end }}

{{- define "casework.port" -}}
{{ get (include "casework.ports" . | fromYaml) (last .) }}
{{- end }}

{{- define "casework.url" -}}
{{- $root := first . -}}
http{{ if $root.Values.tls.secretName }}s{{ end }}://{{ include "casework.name" . }}.{{ $root.Release.Namespace }}.svc:{{ include "casework.port" . }}
{{- end }}

{{/* The port that a URL reaches. */}}
{{- define "casework.portOf" -}}
{{- $url := urlParse . -}}
{{ regexFind ":[0-9]+$" $url.host | trimPrefix ":" | default (ternary 443 80 (eq $url.scheme "https")) }}
{{- end }}

{{- define "casework.image" -}}
{{- $image := .Values.image -}}
{{ required "set image.repository to where you pushed the image" $image.repository }}
{{- if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end }}
{{- end }}

{{- define "casework.hooks" -}}
{{ dict "hook" .Values.checks.hooks | toToml }}
{{- end }}
