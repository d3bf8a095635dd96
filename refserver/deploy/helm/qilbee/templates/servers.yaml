{{- $servers := .Values.servers }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-server
  namespace: {{ quote .Release.Namespace }}
data:
  qilbee.toml: |
    {{- include "qilbee.config" . | nindent 4 }}
{{- range $role, $values := .Values.roles }}
{{- $labels := include "qilbee.labels" (list $ $role) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{ $labels }}
spec:
  replicas: {{ ternary 0 $values.replicas $servers.stopped }}
  # Old servers go on serving if new ones cannot start.
  strategy: {rollingUpdate: {maxUnavailable: 0}}
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata:
      labels: {{ $labels }}
      annotations:
        checksum/config: {{ include "qilbee.config" $ | sha256sum | quote }}
    spec:
      serviceAccountName: {{ $.Release.Name }}-server
      terminationGracePeriodSeconds: {{ add $servers.graceSeconds 20 }}
      {{- include "qilbee.pod" $servers.pod | nindent 6 }}
      {{- include "qilbee.spread" $labels | nindent 6 }}
      containers:
        - name: server
          image: {{ $servers.image | quote }}
          command: [qilbeed, serve, --config=/etc/qilbee/qilbee.toml, --roles={{ $role }}]
          env: {{ toJson $servers.env }}
          ports:
            - {name: https, containerPort: 7470}
            - {name: metrics, containerPort: 9470}
          resources: {{ toJson $values.resources }}
          securityContext:
            {{- include "qilbee.confined" $ | nindent 12 }}
          {{- include "qilbee.probes" $ | nindent 10 }}
          # A stopping server refuses new calls, so proxies get time to drop it first.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          volumeMounts:
            - {name: config, mountPath: /etc/qilbee, readOnly: true}
            - {name: database, mountPath: /secrets/database, readOnly: true}
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
            - {name: vault-token, mountPath: /var/run/secrets/vault, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- range $i, $name := $servers.secrets }}
            - {name: secret-{{ $i }}, mountPath: /secrets/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $.Release.Name }}-server}}
        - {name: database, secret: {secretName: {{ quote $servers.databaseSecret }}, defaultMode: 0440}}
        - {name: tls, secret: {secretName: {{ quote $servers.tlsSecret }}, defaultMode: 0440}}
        - name: vault-token
          projected:
            defaultMode: 0440
            sources:
              - serviceAccountToken: {path: token, audience: {{ quote $servers.vaultAudience }}, expirationSeconds: 600}
        - {name: tmp, emptyDir: {}}
        {{- range $i, $name := $servers.secrets }}
        - {name: secret-{{ $i }}, secret: {secretName: {{ quote $name }}, defaultMode: 0440}}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  namespace: {{ quote $.Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {{ $labels }}}
{{- if ne $role "worker" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{ $labels }}
spec:
  selector: {{ $labels }}
  ports: [{name: https, port: 7470, appProtocol: https}]
{{- end }}
{{- end }}
