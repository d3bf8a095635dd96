{{- $executors := .Values.executors }}
{{- $name := printf "%s-executor" .Release.Name }}
{{- $namespace := include "qilbee.executorNamespace" . }}
{{- $labels := include "qilbee.labels" (list . "executor") }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{ $labels }}
spec:
  {{- if not $executors.autoscaling.enabled }}
  replicas: {{ $executors.replicas }}
  {{- else if not (lookup "autoscaling/v2" "HorizontalPodAutoscaler" $namespace $name | dig "status" "lastScaleTime" "") }}
  {{- /* Until the autoscaler has set the number, leaving it out would reset it to 1. */}}
  {{- with lookup "apps/v1" "StatefulSet" $namespace $name }}
  replicas: {{ max .spec.replicas $executors.autoscaling.minReplicas }}
  {{- end }}
  {{- end }}
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  updateStrategy: {rollingUpdate: {partition: {{ $executors.keepOld }}}}
  # Only its journal can say whether a call ran.
  persistentVolumeClaimRetentionPolicy: {whenScaled: Retain, whenDeleted: Retain}
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata:
      labels: {{ $labels }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: {{ add $executors.graceSeconds 20 }}
      # Kubernetes allows an unmasked /proc only in a user namespace.
      hostUsers: false
      # So that the pod's first process reaps orphans.
      shareProcessNamespace: true
      {{- include "qilbee.pod" $executors.pod | nindent 6 }}
      {{- include "qilbee.spread" $labels | nindent 6 }}
      containers:
        - name: executor
          image: {{ $executors.image | quote }}
          command:
            - qilbeed
            - executor
            # Below the volume's root, which belongs to root.
            - --data=/var/lib/qilbee/data
            - --listen=:7471
            - --tls-cert=/secrets/tls/tls.crt
            - --tls-key=/secrets/tls/tls.key
            - --join={{ include "qilbee.apiURL" . }}
            - --join-token-file=/var/run/secrets/qilbee/token
            - --join-ca-file=/secrets/tls/ca.crt
            - --grace={{ int $executors.graceSeconds }}s
          args: {{ toJson $executors.args }}
          env: {{ toJson $executors.env }}
          ports: [{name: https, containerPort: 7471}]
          resources: {{ toJson $executors.resources }}
          securityContext:
            {{- include "qilbee.confined" . | nindent 12 }}
            # The kernel gives a sandbox no /proc of its own while parts of this one are covered.
            procMount: Unmasked
            appArmorProfile: {{ toJson $executors.appArmorProfile }}
            seccompProfile:
              type: Localhost
              localhostProfile: {{ $executors.seccomp.profile | default (print "qilbee/" (include "qilbee.seccompFile" .)) | quote }}
          {{- include "qilbee.probes" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/qilbee}
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
            - {name: join-token, mountPath: /var/run/secrets/qilbee, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tls, secret: {secretName: {{ quote $executors.tlsSecret }}, defaultMode: 0440}}
        - name: join-token
          projected:
            defaultMode: 0440
            sources:
              - serviceAccountToken: {path: token, audience: {{ include "qilbee.joinAudience" . }}, expirationSeconds: 600}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ quote $executors.volume.size }}}}
        {{- with $executors.volume.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{ $labels }}
spec:
  clusterIP: None
  # Servers must reach an executor while it joins, and while it drains.
  publishNotReadyAddresses: true
  selector: {{ $labels }}
  ports: [{name: https, port: 7471}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {{ $labels }}}
{{- with $executors.autoscaling }}
{{- if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: {{ $name }}}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: External
      external:
        metric:
          name: qilbee_executor_held_calls
          # The servers export it.
          selector: {matchLabels: {namespace: {{ quote $.Release.Namespace }}}}
        target: {type: AverageValue, averageValue: {{ quote .perExecutor }}}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
{{- end }}
{{- end }}
