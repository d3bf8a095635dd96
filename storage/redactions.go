package storage

// Redactions is the table of the marks that Redact leaves.
const Redactions = redactions
