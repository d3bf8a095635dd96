# docs/guides/run-on-kubernetes.md says how to install this chart. No value holds a secret: each names a Secret of yours.

# The servers' settings, as in docs/reference/configuration.md. The chart adds addresses, certificates and the join.
config:
  vault:
    # Required, like https://vault.example.com:8200
    address: ""
    kubernetes_role: qilbee

servers:
  # Required: an image of the Dockerfile's target "server". The migration and the developer use it too.
  image: ""
  # Required: a Secret whose key "url" is PostgreSQL's URL. Its keys are files in /secrets/database.
  databaseSecret: ""
  # Required: a Secret with tls.crt and tls.key for RELEASE-api.NAMESPACE.svc and RELEASE-gateway.NAMESPACE.svc,
  # and ca.crt, which signed the executors' certificate and this one. Its keys are files in /secrets/tls.
  tlsSecret: ""
  # More Secrets, for the settings that end in _file. Each one's keys are files in /secrets/NAME.
  secrets: []
  # The audience of the token with which servers log in to Vault.
  vaultAudience: vault
  # Scales every role to 0, which a change of the database's version needs.
  stopped: false
  # How long calls in flight get to finish when a server stops.
  graceSeconds: 30
  env: []
  # For bucket.machine_role.
  serviceAccountAnnotations: {}
  # Any of nodeSelector, tolerations, affinity, priorityClassName and imagePullSecrets.
  pod: {}

roles:
  api:
    replicas: 2
    resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 2Gi}}
  gateway:
    replicas: 2
    resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {memory: 2Gi}}
  worker:
    replicas: 2
    resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 2Gi}}

executors:
  # Required: an image of the target "executor". Name it by digest, since a profile names one exact Python.
  image: ""
  # It must exist, with the Pod Security level "privileged". The default is NAMESPACE-executors.
  namespace: ""
  # Required: a Secret there, with tls.crt and tls.key for *.RELEASE-executor.THAT-NAMESPACE.svc, and ca.crt.
  tlsSecret: ""
  replicas: 2
  # How many an upgrade leaves as they are, to serve tools until those have moved to a new runtime.
  # It must be below the number of executors.
  keepOld: 0
  # How long an executor gets to drain. Keep it 10 s above the longest call.
  graceSeconds: 120
  # More flags of qilbeed executor, like --slots=16.
  args: []
  env: []
  resources: {requests: {cpu: "2", memory: 4Gi}, limits: {memory: 4Gi}}
  # Each one's journal, key and packages. Kubernetes does not let an upgrade change these.
  volume: {size: 20Gi, storageClass: ""}
  seccomp:
    # A profile that you have put on the nodes. With none, a DaemonSet copies the chart's to the kubelet's folder.
    profile: ""
    kubeletDir: /var/lib/kubelet
  # The container runtimes' default AppArmor profile forbids the sandbox's mounts.
  appArmorProfile: {type: Unconfined}
  pod: {}
  # In place of replicas. It needs an adapter that serves qilbee_executor_held_calls as an external metric.
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    # How many calls an executor should hold: three quarters of its slots.
    perExecutor: 6

# Has a model write and repair tools. It runs once you name its Secret.
developer:
  # A Secret whose keys become variables: QILBEE_TOKEN, and the model's key, such as ANTHROPIC_API_KEY.
  secret: ""
  # Flags of qilbeed developer, like --provider=anthropic.
  args: []
  replicas: 1
  resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 512Mi}}
  pod: {}

# Sends calls to the gateway role, and all else to the api role. With no host there is no Ingress.
ingress:
  host: ""
  className: ""
  # The host's certificate. With none, the controller uses its default.
  tlsSecret: ""
  # Controllers differ in how they take a regular expression, and HTTPS to a Service. These suit ingress-nginx.
  gatewayPath: /v1/scopes/[^/]+/(invocations|mcp)(/|$)
  annotations:
    nginx.ingress.kubernetes.io/use-regex: "true"
    nginx.ingress.kubernetes.io/backend-protocol: HTTPS
    # A push that installs packages can take 16 minutes.
    nginx.ingress.kubernetes.io/proxy-read-timeout: "1020"
    # The servers limit bodies themselves.
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"

# Each pod may reach, and be reached by, only the parts of Qilbee that it needs and what is listed here.
networkPolicy:
  enabled: true
  # Who may reach the API, the metrics and DNS. Each is a list of a NetworkPolicy's peers.
  clients:
    - namespaceSelector: {}
  scrapers:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  dns:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
  # What executors and the developer may reach at public IPv4 addresses. With no ports, nothing.
  internet:
    ports: [80, 443]
    # Any public ranges of your cluster, database, Vault and bucket. Private and metadata ranges are always left out.
    # So is Kubernetes' API, unless the chart is only rendered.
    except: []
  # Lists of a NetworkPolicy's egress rules. The servers' must cover PostgreSQL, Vault, the bucket and Kubernetes' API.
  egress:
    servers:
      - ports: [{port: 443}, {port: 5432}, {port: 6443}, {port: 8200}]
    executors: []
    developer: []

# A PodMonitor and a PrometheusRule, for the Prometheus Operator.
monitoring:
  enabled: false
  # Those by which your Prometheus selects them.
  labels: {}
