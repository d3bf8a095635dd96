# Added to compose.yaml, this gives the executor a way out: to its package
# indexes, and to the hosts that profiles list. Tools still have no network of their own.
services:
  executor:
    networks: [execution, outbound]
    environment: [UV_DEFAULT_INDEX, npm_config_registry]

networks:
  outbound:
