path "secret/data/qilbee/*" {
  capabilities = ["create", "read", "update"]
}

path "secret/destroy/qilbee/*" {
  capabilities = ["update"]
}
