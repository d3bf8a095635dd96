# The test adds config.vault.address.
config:
  vault: {ca_file: /secrets/tls/ca.crt}
  database: {allow_plaintext: true}
  limits: {burst: 2000000, rate: 1000.5}
  webhooks:
    on-call: {url: "http://127.0.0.1:1/", secret_file: /secrets/on-call/secret}
servers:
  image: qilbee-server
  databaseSecret: qilbee-database
  tlsSecret: qilbee-tls
  secrets: [on-call]
roles:
  api: {replicas: 1}
  gateway: {replicas: 1}
  worker: {replicas: 1}
executors:
  image: qilbee-executor
  tlsSecret: qilbee-tls
  replicas: 1
  # The image has neither.
  args: [--node=none, --runsc=none]
developer:
  args: ["--model-url=http://127.0.0.1:1/v1", --model=unused]
ingress: {host: qilbee.example.com}
networkPolicy:
  internet: {except: [203.0.113.0/24]}
monitoring: {enabled: true}
