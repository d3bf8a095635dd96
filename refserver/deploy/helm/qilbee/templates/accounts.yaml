{{- $reviewer := printf "qilbee:%s:%s" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-server
  namespace: {{ quote .Release.Namespace }}
  annotations: {{ toJson .Values.servers.serviceAccountAnnotations }}
---
# Whoever can run a pod with this account can join as an executor.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-executor
  namespace: {{ include "qilbee.executorNamespace" . | quote }}
automountServiceAccountToken: false
---
# Servers ask Kubernetes only whose token a joining executor has shown.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $reviewer }}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $reviewer }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $reviewer }}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}-server, namespace: {{ quote .Release.Namespace }}}
