{{- /* The servers' TOML file: the user's settings, over the chart's. */}}
{{- define "qilbee.config" -}}
{{- $config := mergeOverwrite (include "qilbee.ownConfig" . | fromYaml) (deepCopy .Values.config) }}
{{- include "qilbee.restoreIntegers" $config }}
{{- toToml $config }}
{{- end }}

{{- define "qilbee.ownConfig" -}}
{{- $namespace := include "qilbee.executorNamespace" . -}}
listen: ":7470"
shutdown_grace: {{ int .Values.servers.graceSeconds }}s
tls: {cert_file: /secrets/tls/tls.crt, key_file: /secrets/tls/tls.key}
database: {url_file: /secrets/database/url}
telemetry: {metrics_listen: ":9470"}
{{- if .Values.config.vault.kubernetes_role }}
vault: {kubernetes_token_file: /var/run/secrets/vault/token}
{{- end }}
executors:
  ca_file: /secrets/tls/ca.crt
  join:
    service_account: "{{ $namespace }}:{{ .Release.Name }}-executor"
    audience: {{ include "qilbee.joinAudience" . }}
    url: https://{pod}.{{ .Release.Name }}-executor.{{ $namespace }}.svc:7471
{{- end }}

{{- /* Helm reads every number as a float, and TOML tells the two apart. It takes a table. */}}
{{- define "qilbee.restoreIntegers" -}}
{{- range $key, $value := . }}
  {{- if kindIs "map" $value }}
    {{- include "qilbee.restoreIntegers" $value }}
  {{- else if and (kindIs "float64" $value) (eq (floor $value) $value) }}
    {{- $_ := set $ $key (int64 $value) }}
  {{- end }}
{{- end }}
{{- end }}
