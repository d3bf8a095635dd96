{{- define "qilbee.executorNamespace" -}}
{{ .Values.executors.namespace | default (printf "%s-executors" .Release.Namespace) }}
{{- end }}

{{- define "qilbee.apiURL" -}}
https://{{ .Release.Name }}-api.{{ .Release.Namespace }}.svc:7470
{{- end }}

{{- /* No other service, and no other platform in the cluster, accepts a token for this audience. */}}
{{- define "qilbee.joinAudience" -}}
{{ .Release.Name }}.{{ .Release.Namespace }}.qilbee
{{- end }}

{{- /* The labels of a component, which also select its pods. It takes (list $ COMPONENT). */}}
{{- define "qilbee.labels" -}}
{app.kubernetes.io/name: qilbee, app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}, app.kubernetes.io/component: {{ last . }}}
{{- end }}

{{- /* A selector of the servers of every role. */}}
{{- define "qilbee.servers" -}}
{matchLabels: {app.kubernetes.io/name: qilbee, app.kubernetes.io/instance: {{ .Release.Name | quote }}}, matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [api, gateway, worker]}]}
{{- end }}

{{- /* What all pods that run qilbeed share. It takes the user's own fields. */}}
{{- define "qilbee.pod" -}}
# A Service named qilbeed would set variables that the server takes for settings.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  # Secrets are mounted for this group alone, since qilbeed refuses a credential that every user can read.
  fsGroup: 10001
  # Otherwise each start would open an executor's private files to the group.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with . }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "qilbee.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "qilbee.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: https, scheme: HTTPS}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 300
readinessProbe:
  httpGet: {path: /readyz, port: https, scheme: HTTPS}
  periodSeconds: 5
  timeoutSeconds: 5
# Slow to give up, since a restart loses the calls that an executor is running.
livenessProbe:
  httpGet: {path: /healthz, port: https, scheme: HTTPS}
  periodSeconds: 20
  timeoutSeconds: 10
  failureThreshold: 6
{{- end }}

{{- /* It takes a component's labels. */}}
{{- define "qilbee.spread" -}}
topologySpreadConstraints:
  {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: {matchLabels: {{ $ }}}
  {{- end }}
{{- end }}

{{- /* Named by its content, so that a new profile restarts the executors, and never changes under old ones. */}}
{{- define "qilbee.seccompFile" -}}
executor-{{ .Files.Get "files/executor-seccomp.json" | sha256sum | trunc 12 }}.json
{{- end }}

{{- define "qilbee.egressToDNS" -}}
- to: {{ toJson .Values.networkPolicy.dns }}
  ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
{{- end }}
