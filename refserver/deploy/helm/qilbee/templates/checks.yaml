{{- /* Refuses what values.schema.json cannot. It makes no object. */}}

{{- /* Kubernetes would accept a StatefulSet with a longer name, and then make none of its pods. */}}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,42}$" .Release.Name) }}
  {{- fail "the release's name must begin with a letter, have no dot, and have at most 43 characters" }}
{{- end }}

{{- /* Servers allow plain HTTP only on loopback, as for a Vault agent beside them. */}}
{{- if not (regexMatch `^(https://|http://(127\.0\.0\.1|localhost)[:/])` .Values.config.vault.address) }}
  {{- fail "config.vault.address must begin with https://" }}
{{- end }}

{{- with .Values.executors }}
  {{- $fewest := ternary .autoscaling.minReplicas .replicas .autoscaling.enabled | int }}
  {{- if and .keepOld $fewest (ge (int .keepOld) $fewest) }}
    {{- fail (printf "executors.keepOld must be below the least number of executors, %d, or none is upgraded" $fewest) }}
  {{- end }}
{{- end }}

{{- range $key, $value := omit .Values "global" }}
  {{- include "qilbee.refuseSecrets" (list $key $value) }}
{{- end }}

{{- /* Values end up in ConfigMaps, pods and command lines. It takes (list PATH VALUE). */}}
{{- define "qilbee.refuseSecrets" }}
  {{- $path := first . }}
  {{- $value := index . 1 }}
  {{- $setting := `^config\.(bucket\.secret_access_key|embedding\.key|sign_in\.client_secret|webhooks\..+\.secret)$` }}
  {{- $variable := `^PGPASSWORD$|_(PASSWORD|SECRET|KEY|TOKEN)$` }}
  {{- if or (kindIs "map" $value) (kindIs "slice" $value) }}
    {{- if and (regexMatch `\.env\.\d+$` $path) $value.value (regexMatch $variable (toString $value.name)) }}
      {{- fail (printf "%s would show %s in a pod: take it from a Secret, with valueFrom" $path $value.name) }}
    {{- end }}
    {{- range $key, $item := $value }}
      {{- include "qilbee.refuseSecrets" (list (printf "%s.%v" $path $key) $item) }}
    {{- end }}
  {{- else if eq $path "config.database.url" }}
    {{- fail "config.database.url would be in a ConfigMap: put it in the Secret that servers.databaseSecret names" }}
  {{- else if has $path (list "config.vault.token" "config.vault.secret_id") }}
    {{- fail (printf "%s would be in a ConfigMap, and servers log in to Vault with their pod's token" $path) }}
  {{- else if regexMatch $setting $path }}
    {{- fail (printf "%s would be in a ConfigMap: list a Secret in servers.secrets, and set %s_file" $path $path) }}
  {{- else if regexReplaceAll `:\$\(\w+\)@` (toString $value) "@" | regexMatch `://[^/@\s]*:[^/@\s]+@` }}
    {{- fail (printf "%s has a URL with a password: take it from a Secret, with _file or valueFrom" $path) }}
  {{- end }}
{{- end }}
