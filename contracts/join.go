package contracts

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// MaxJoinedExecutors is how many executors may have joined, and not be retired.
const MaxJoinedExecutors = 1000

// JoinRequest is how an executor registers itself, under its pod's token.
type JoinRequest struct {
	Credential  string `json:"credential" doc:"Kept with the platform's secrets, and never returned."`
	PublicKey   string `json:"public_key" doc:"The signing key to pin, which also names the executor."`
	RetentionMS int64  `json:"retention_ms" doc:"How long its journal remembers a call."`
	Signature   []byte `json:"signature" doc:"Shows that the token's holder has the signing key."`
}

// Signed returns the request with a key's public half, and its signature for one token.
func (r JoinRequest) Signed(key ed25519.PrivateKey, token string) JoinRequest {
	r.PublicKey, r.Signature = PublicKey(key), ed25519.Sign(key, r.message(token))
	return r
}

// CheckSignature checks that the request was signed for this token, by the key that it names.
func (r JoinRequest) CheckSignature(token string) error {
	key, _ := hex.DecodeString(r.PublicKey)
	// A second spelling of one key would be a second executor.
	if len(key) != ed25519.PublicKeySize || hex.EncodeToString(key) != r.PublicKey {
		return InvalidRequest.Errorf("public_key must be an Ed25519 key, as 64 lowercase hex digits")
	}
	if !ed25519.Verify(key, r.message(token), r.Signature) {
		return InvalidRequest.Errorf("the request is not signed, for this token, by the key that it names")
	}
	return nil
}

// ExecutorName is the name of the executor that has the request's key.
func (r JoinRequest) ExecutorName() string { return fmt.Sprintf("joined-%.16s", r.PublicKey) }

func (JoinRequest) message(token string) []byte {
	return fmt.Appendf(nil, "qilbee.join.v1\n%x", sha256.Sum256([]byte(token)))
}
