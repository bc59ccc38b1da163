{{- range $service, $port := include "casework.ports" . | fromYaml }}
{{- $this := list $ $service }}
{{- $own := get $.Values $service }}
{{- $pods := $.Values.pods }}
{{- $admin := include "casework.adminPort" $ }}

{{- /* Each volume is mounted at /etc/casework/NAME. */}}
{{- $volumes := list }}
{{- with $.Values.tls.secretName }}
{{- $volumes = append $volumes (dict "name" "tls" "secret" (dict "secretName" . "defaultMode" 0440)) }}
{{- end }}
{{- if eq $service "executor" }}
{{- $auth := $.Values.secrets.auth }}
{{- $items := list (dict "key" $auth.key "path" "auth.toml") }}
{{- $volumes = append $volumes (dict "name" "auth" "secret" (dict "secretName" $auth.name "items" $items "defaultMode" 0440)) }}
{{- end }}
{{- $annotations := deepCopy $pods.annotations }}
{{- if and (eq $service "checks") $own.hooks }}
{{- $volumes = append $volumes (dict "name" "hooks" "configMap" (dict "name" (include "casework.name" $this))) }}
{{- $_ := set $annotations "checksum/hooks" (include "casework.hooks" $ | sha256sum) }}
{{- end }}

{{- /* A variable in the service's `env` replaces the chart's own of that name. */}}
{{- $replaced := dict }}
{{- range $own.env }}{{ $_ := set $replaced .name true }}{{ end }}
{{- $env := list }}
{{- range include "casework.env" $this | fromYamlArray }}
{{- if not (hasKey $replaced .name) }}{{ $env = append $env . }}{{ end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "casework.metadata" $this | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "casework.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "casework.labels" $this | fromYaml) $pods.labels | toYaml | nindent 8 }}
      annotations:
        {{- toYaml $annotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "casework.fullName" $ }}
      automountServiceAccountToken: false
      # Service links would add variables such as CASEWORK_EXECUTOR_PORT, among the settings' own names.
      enableServiceLinks: false
      # After the drain delay, calls in flight get 20 seconds, and then telemetry is flushed.
      terminationGracePeriodSeconds: {{ add $.Values.drainDelaySeconds 30 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $service }}
          image: {{ include "casework.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [serve, {{ $service }}]
          env:
            {{- concat $env $own.env | toYaml | nindent 12 }}
          ports:
            - {name: api, containerPort: {{ $port }}}
            - {name: admin, containerPort: {{ $admin }}}
          # Nothing answers while the executor migrates the schema, or the gateway waits up to two minutes for it.
          startupProbe:
            grpc: {port: {{ $admin }}}
            periodSeconds: 2
            failureThreshold: {{ div $.Values.startupSeconds 2 }}
          readinessProbe:
            grpc: {port: {{ $admin }}}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
          livenessProbe:
            grpc: {port: {{ $admin }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml $own.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- with $volumes }}
          volumeMounts:
            {{- range . }}
            - {name: {{ .name }}, mountPath: /etc/casework/{{ .name }}, readOnly: true}
            {{- end }}
          {{- end }}
      {{- with $pods.spreadOver }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "casework.selector" $this | nindent 14 }}
        {{- end }}
      {{- end }}
      {{- $optional := pick $pods "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- range $key, $value := merge $optional (dict "volumes" $volumes "imagePullSecrets" $.Values.image.pullSecrets) }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
