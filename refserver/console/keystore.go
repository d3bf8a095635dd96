package console

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/storage"
)

const (
	sessionLife = 12 * time.Hour
	linkLife    = time.Hour
)

// A keyStore keeps API keys for a while, each encrypted under a secret that only its holder has.
// The store alone cannot open one, and the secret alone is no key to the API.
type keyStore struct {
	store storage.Store
	table storage.Table[sealedKey]
	life  time.Duration
}

type sealedKey struct {
	Token     []byte    `json:"token,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

func (s keyStore) put(ctx context.Context, token string) (secret string, err error) {
	secret = rand.Text()
	aead, err := s.cipher(secret)
	if err != nil {
		return "", err
	}
	return secret, storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		sealed := sealedKey{Token: aead.Seal(nil, nil, []byte(token), nil), ExpiresAt: tx.Now.Add(s.life)}
		s.table.New(contracts.Namespace{}, recordID(secret), sealed).Put(tx)
		return nil
	})
}

// get returns the key, or contracts.Unauthenticated if the secret is unknown, used up or too old.
func (s keyStore) get(ctx context.Context, secret string) (string, error) {
	now, err := storage.Now(ctx, s.store)
	if err != nil {
		return "", err
	}
	_, token, err := s.open(ctx, secret, now)
	return token, err
}

// take is get that also blanks the record. Of two that race, one gets the key.
func (s keyStore) take(ctx context.Context, secret string) (token string, err error) {
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) (err error) {
		var row storage.Row[sealedKey]
		row, token, err = s.open(ctx, secret, tx.Now)
		row.Value = sealedKey{}
		row.Put(tx)
		return err
	})
	return token, err
}

func (s keyStore) open(ctx context.Context, secret string, now time.Time) (storage.Row[sealedKey], string, error) {
	row, err := s.table.Get(ctx, s.store, contracts.Namespace{}, recordID(secret))
	if errors.Is(err, storage.ErrCorrupt) {
		return row, "", errDamaged()
	}
	if err != nil {
		return row, "", err
	}
	if !now.Before(row.Value.ExpiresAt) {
		return row, "", contracts.Unauthenticated.Errorf("this sign-in has been used, or has expired")
	}
	aead, err := s.cipher(secret)
	if err != nil {
		return row, "", err
	}
	token, err := aead.Open(nil, nil, row.Value.Token, nil)
	if err != nil {
		return row, "", errDamaged()
	}
	return row, string(token), nil
}

// errDamaged asks for a new sign-in. Any other error would lock out the browser that has the record's cookie.
func errDamaged() error {
	return contracts.Unauthenticated.Errorf("the record of this sign-in is damaged")
}

func (s keyStore) cipher(secret string) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, []byte(secret), nil, string(s.table), 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func recordID(secret string) string { return digest.Bytes([]byte(secret)).Hex() }
