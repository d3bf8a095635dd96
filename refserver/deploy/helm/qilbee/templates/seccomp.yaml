{{- if not .Values.executors.seccomp.profile }}
{{- $name := printf "%s-seccomp" .Release.Name }}
{{- $labels := include "qilbee.labels" (list . "seccomp") }}
{{- $file := include "qilbee.seccompFile" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ include "qilbee.executorNamespace" . | quote }}
data:
  {{ $file }}: {{ .Files.Get "files/executor-seccomp.json" | toJson }}
---
# Copies the executors' seccomp profile to each node that may run one. The kubelet retries an executor until it is there.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ include "qilbee.executorNamespace" . | quote }}
  labels: {{ $labels }}
spec:
  updateStrategy: {rollingUpdate: {maxUnavailable: 100%}}
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata:
      labels: {{ $labels }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 1
      # The folder belongs to root.
      securityContext: {runAsUser: 0, runAsGroup: 0, seccompProfile: {type: RuntimeDefault}}
      {{- with omit .Values.executors.pod "affinity" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- /* A rule that keeps executors apart would keep them from every node that has this pod. */}}
      {{- with dig "affinity" "nodeAffinity" "" .Values.executors.pod }}
      affinity: {nodeAffinity: {{ toJson . }}}
      {{- end }}
      containers:
        - name: copy
          image: {{ .Values.executors.image | quote }}
          command: [sh, -c, "cp /profile/{{ $file }} /node/ && exec sleep infinity"]
          resources: {requests: {cpu: 1m, memory: 8Mi}, limits: {memory: 32Mi}}
          securityContext:
            {{- include "qilbee.confined" . | nindent 12 }}
          volumeMounts:
            - {name: profile, mountPath: /profile, readOnly: true}
            - {name: node, mountPath: /node}
      volumes:
        - {name: profile, configMap: {name: {{ $name }}}}
        - name: node
          hostPath: {path: {{ print .Values.executors.seccomp.kubeletDir "/seccomp/qilbee" | quote }}, type: DirectoryOrCreate}
{{- end }}
