{{- if .Values.monitoring.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  # Each server's metrics get job="qilbee".
  jobLabel: app.kubernetes.io/name
  selector: {{ include "qilbee.servers" . }}
  podMetricsEndpoints: [{port: metrics}]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  {{- /* Otherwise another platform's servers would hide that this one has none. */}}
  {{- $absent := printf "absent(qilbee_database_up{namespace=%q})" .Release.Namespace }}
  {{- .Files.Get "files/alerts.yaml" | replace "absent(qilbee_database_up)" $absent | nindent 2 }}
{{- end }}
