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

// A locker keeps keys for a while, each under a secret that only its holder has.
// The store alone cannot open one, and the secret alone is no key to the API.
type locker struct {
	store storage.Store
	table storage.Table[sealedKey]
	life  time.Duration
}

type sealedKey struct {
	Token     []byte    `json:"token,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

func (l locker) put(ctx context.Context, token string) (secret string, err error) {
	secret = rand.Text()
	aead, err := l.cipher(secret)
	if err != nil {
		return "", err
	}
	return secret, storage.Transact(ctx, l.store, func(tx *storage.Tx) error {
		l.table.New(
			contracts.Namespace{},
			recordID(secret),
			sealedKey{aead.Seal(nil, nil, []byte(token), nil), tx.Now.Add(l.life)},
		).Put(
			tx,
		)
		return nil
	})
}

// get returns the key, or contracts.Unauthenticated if the secret is unknown, used up or too old.
func (l locker) get(ctx context.Context, secret string) (string, error) {
	now, err := storage.Now(ctx, l.store)
	if err != nil {
		return "", err
	}
	_, token, err := l.open(ctx, secret, now)
	return token, err
}

// take is get that also blanks the record. Of two that race, one gets the key.
func (l locker) take(ctx context.Context, secret string) (token string, err error) {
	err = storage.Transact(ctx, l.store, func(tx *storage.Tx) (err error) {
		var row storage.Row[sealedKey]
		row, token, err = l.open(ctx, secret, tx.Now)
		row.Value = sealedKey{}
		row.Put(tx)
		return err
	})
	return token, err
}

func (l locker) open(ctx context.Context, secret string, now time.Time) (storage.Row[sealedKey], string, error) {
	row, err := l.table.Get(ctx, l.store, contracts.Namespace{}, recordID(secret))
	if errors.Is(err, storage.ErrCorrupt) {
		return row, "", errDamaged()
	}
	if err != nil {
		return row, "", err
	}
	if !now.Before(row.Value.ExpiresAt) {
		return row, "", contracts.Unauthenticated.Errorf("this sign-in has been used, or has expired")
	}
	aead, err := l.cipher(secret)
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

func (l locker) cipher(secret string) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, []byte(secret), nil, string(l.table), 32)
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
