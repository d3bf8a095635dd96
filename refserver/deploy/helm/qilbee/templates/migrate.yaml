{{- /*
The database must not change under a running server, so the hook is left out while there is one. New servers that need
a migration then refuse to start, and the old ones go on.
*/}}
{{- $running := false }}
{{- range (lookup "v1" "Pod" .Release.Namespace "").items }}
  {{- $ours := eq (dig "spec" "serviceAccountName" "" .) (printf "%s-server" $.Release.Name) }}
  {{- if and $ours (not (has .status.phase (list "Succeeded" "Failed"))) }}
    {{- $running = true }}
  {{- end }}
{{- end }}
{{- if not (or $running .Values.servers.stopped) }}
{{- $labels := include "qilbee.labels" (list . "migrate") }}
{{- /* A hook runs before the rest of the chart exists, so this one uses neither its ConfigMap nor its accounts. */}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  namespace: {{ quote .Release.Namespace }}
  labels: {{ $labels }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  # Helm leaves the hook of a failed install behind, even after an uninstall.
  activeDeadlineSeconds: 3600
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels: {{ $labels }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      {{- include "qilbee.pod" .Values.servers.pod | nindent 6 }}
      containers:
        - name: migrate
          image: {{ .Values.servers.image | quote }}
          command: [qilbeed, migrate]
          env:
            - {name: QILBEED_DATABASE_URL_FILE, value: /secrets/database/url}
            - name: QILBEED_DATABASE_ALLOW_PLAINTEXT
              value: {{ dig "database" "allow_plaintext" false .Values.config | quote }}
            # A required setting, though a migration never contacts Vault.
            - {name: QILBEED_VAULT_ADDRESS, value: {{ quote .Values.config.vault.address }}}
            {{- range .Values.servers.env }}
            {{- if hasPrefix "PG" .name }}
            - {{ toJson . }}
            {{- end }}
            {{- end }}
          resources: {{ toJson .Values.roles.worker.resources }}
          securityContext:
            {{- include "qilbee.confined" . | nindent 12 }}
          volumeMounts:
            - {name: database, mountPath: /secrets/database, readOnly: true}
      volumes:
        - {name: database, secret: {secretName: {{ quote .Values.servers.databaseSecret }}, defaultMode: 0440}}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-migrate
  namespace: {{ quote .Release.Namespace }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  podSelector: {matchLabels: {{ $labels }}}
  policyTypes: [Ingress, Egress]
  egress:
    {{- include "qilbee.egressToDNS" . | nindent 4 }}
    {{- range .Values.networkPolicy.egress.servers }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
