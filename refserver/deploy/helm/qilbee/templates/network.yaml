{{- /* What executors and the developer may reach: DNS, the api role, and public addresses. */}}
{{- define "qilbee.untrustedEgress" -}}
{{ include "qilbee.egressToDNS" . }}
- to:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}}
      podSelector: {matchLabels: {{ include "qilbee.labels" (list . "api") }}}
  ports: [{port: 7470}]
{{- with .Values.networkPolicy.internet }}
{{- if .ports }}
- to:
    - ipBlock:
        cidr: 0.0.0.0/0
        except:
          # Private ranges, and the others from which clusters take addresses.
          - 10.0.0.0/8
          - 172.16.0.0/12
          - 192.168.0.0/16
          - 100.64.0.0/10
          - 198.18.0.0/15
          - 240.0.0.0/4
          # Clouds' metadata services.
          - 169.254.0.0/16
          - 168.63.129.16/32
          - 192.0.0.0/24
          # Kubernetes' API, which many clouds give a public address.
          {{- range (lookup "discovery.k8s.io/v1" "EndpointSlice" "default" "kubernetes").endpoints }}
          {{- range .addresses }}
          {{- if not (contains ":" .) }}
          - {{ . }}/32
          {{- end }}
          {{- end }}
          {{- end }}
          {{- range .except }}
          - {{ quote . }}
          {{- end }}
  ports:
    {{- range .ports }}
    - port: {{ . }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $executorNamespace := include "qilbee.executorNamespace" . }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-server
  namespace: {{ quote .Release.Namespace }}
spec:
  podSelector: {{ include "qilbee.servers" . }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote $executorNamespace }}}}
          podSelector: {matchLabels: {{ include "qilbee.labels" (list . "executor") }}}
        - podSelector: {matchLabels: {{ include "qilbee.labels" (list . "developer") }}}
        {{- range $policy.clients }}
        - {{ toJson . }}
        {{- end }}
      ports: [{port: 7470}]
    {{- with $policy.scrapers }}
    - from: {{ toJson . }}
      ports: [{port: 9470}]
    {{- end }}
  egress:
    {{- include "qilbee.egressToDNS" . | nindent 4 }}
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote $executorNamespace }}}}
          podSelector: {matchLabels: {{ include "qilbee.labels" (list . "executor") }}}
      ports: [{port: 7471}]
    {{- range $policy.egress.servers }}
    - {{ toJson . }}
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-executor
  namespace: {{ quote $executorNamespace }}
spec:
  podSelector: {matchLabels: {{ include "qilbee.labels" (list . "executor") }}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}}
          podSelector: {{ include "qilbee.servers" . }}
      ports: [{port: 7471}]
  egress:
    {{- include "qilbee.untrustedEgress" . | nindent 4 }}
    {{- range $policy.egress.executors }}
    - {{ toJson . }}
    {{- end }}
{{- if .Values.developer.secret }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-developer
  namespace: {{ quote .Release.Namespace }}
spec:
  podSelector: {matchLabels: {{ include "qilbee.labels" (list . "developer") }}}
  policyTypes: [Ingress, Egress]
  egress:
    {{- include "qilbee.untrustedEgress" . | nindent 4 }}
    {{- range $policy.egress.developer }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- if not .Values.executors.seccomp.profile }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-seccomp
  namespace: {{ quote $executorNamespace }}
spec:
  podSelector: {matchLabels: {{ include "qilbee.labels" (list . "seccomp") }}}
  policyTypes: [Ingress, Egress]
{{- end }}
{{- end }}
