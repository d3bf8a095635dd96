disable_mlock = true

storage "file" {
  path = "/vault/file/data"
}

listener "tcp" {
  address       = "0.0.0.0:8200"
  tls_cert_file = "/secrets/cert.pem"
  tls_key_file  = "/secrets/key.pem"
}
