path "secret/data/qilbee/*" {
  capabilities = ["create", "read", "update"]
}
