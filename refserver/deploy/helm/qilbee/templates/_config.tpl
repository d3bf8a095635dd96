{{- /* The servers' TOML file: the user's settings, over the chart's. */}}
{{- define "qilbee.config" -}}
{{- $config := mergeOverwrite (include "qilbee.ownConfig" . | fromYaml) (deepCopy .Values.config) }}
{{- include "qilbee.prepareConfig" (list "config" $config) }}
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
    service_account: {{ $namespace }}:{{ .Release.Name }}-executor
    audience: {{ include "qilbee.joinAudience" . }}
    url: https://{pod}.{{ .Release.Name }}-executor.{{ $namespace }}.svc:7471
{{- end }}

{{- /*
Keeps secrets out of the ConfigMap, and turns whole numbers back into integers, since Helm reads every number as a
float. It takes (list PATH TABLE).
*/}}
{{- define "qilbee.prepareConfig" -}}
{{- $table := last . }}
{{- range $key, $value := $table }}
  {{- $path := printf "%s.%s" (first $) $key }}
  {{- if kindIs "map" $value }}
    {{- include "qilbee.prepareConfig" (list $path $value) }}
  {{- else if eq $path "config.database.url" }}
    {{- fail "config.database.url would be in a ConfigMap: put it in the Secret that servers.databaseSecret names" }}
  {{- else if has $key (list "key" "secret" "client_secret" "secret_access_key") }}
    {{- fail (printf "%s would be in a ConfigMap: list a Secret in servers.secrets, and set %s_file" $path $path) }}
  {{- else if and (kindIs "float64" $value) (eq (floor $value) $value) }}
    {{- $_ := set $table $key (int64 $value) }}
  {{- end }}
{{- end }}
{{- end }}
