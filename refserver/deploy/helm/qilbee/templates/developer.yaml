{{- $developer := .Values.developer }}
{{- if $developer.secret }}
{{- $labels := include "qilbee.labels" (list . "developer") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-developer
  namespace: {{ quote .Release.Namespace }}
  labels: {{ $labels }}
spec:
  replicas: {{ ternary 0 $developer.replicas .Values.servers.stopped }}
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata:
      labels: {{ $labels }}
    spec:
      automountServiceAccountToken: false
      {{- include "qilbee.pod" $developer.pod | nindent 6 }}
      containers:
        - name: developer
          image: {{ .Values.servers.image | quote }}
          command: [qilbeed, developer]
          args: {{ toJson $developer.args }}
          envFrom: [{secretRef: {name: {{ quote $developer.secret }}}}]
          env:
            - {name: QILBEE_URL, value: {{ include "qilbee.apiURL" . | quote }}}
            - {name: QILBEE_CA_FILE, value: /secrets/tls/ca.crt}
          resources: {{ toJson $developer.resources }}
          securityContext:
            {{- include "qilbee.confined" . | nindent 12 }}
          volumeMounts:
            - {name: authority, mountPath: /secrets/tls, readOnly: true}
      volumes:
        - name: authority
          secret: {secretName: {{ quote .Values.servers.tlsSecret }}, items: [{key: ca.crt, path: ca.crt}]}
{{- end }}
