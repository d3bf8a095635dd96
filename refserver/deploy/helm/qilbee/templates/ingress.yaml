{{- with .Values.ingress }}
{{- if .host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ quote $.Release.Name }}
  namespace: {{ quote $.Release.Namespace }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote .host }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: {{ quote .gatewayPath }}
            pathType: ImplementationSpecific
            backend: {service: {name: {{ $.Release.Name }}-gateway, port: {name: https}}}
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ $.Release.Name }}-api, port: {name: https}}}
{{- end }}
{{- end }}
