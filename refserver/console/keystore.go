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

// A credential is an API key or, for a person from the identity provider, a signin.Session.
type credential struct {
	text   string
	person bool
}

type sealedKey struct {
	Token     []byte    `json:"token,omitzero"`
	Person    bool      `json:"person,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// label is authenticated with the text, so that nothing pasted as a key can be opened as a person's claims.
func (k sealedKey) label() []byte {
	if k.Person {
		return []byte("person")
	}
	return nil
}

func (s keyStore) put(ctx context.Context, held credential) (secret string, err error) {
	secret = rand.Text()
	aead, err := s.cipher(secret)
	if err != nil {
		return "", err
	}
	return secret, storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		sealed := sealedKey{Person: held.person, ExpiresAt: tx.Now.Add(s.life)}
		sealed.Token = aead.Seal(nil, nil, []byte(held.text), sealed.label())
		s.table.New(contracts.Namespace{}, recordID(secret), sealed).Put(tx)
		return nil
	})
}

// get returns the key, or contracts.Unauthenticated if the secret is unknown, used up or too old.
func (s keyStore) get(ctx context.Context, secret string) (credential, error) {
	now, err := storage.Now(ctx, s.store)
	if err != nil {
		return credential{}, err
	}
	_, held, err := s.open(ctx, secret, now)
	return held, err
}

// take is get that also blanks the record. Of two that race, one gets the key.
func (s keyStore) take(ctx context.Context, secret string) (held credential, err error) {
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) (err error) {
		var row storage.Row[sealedKey]
		row, held, err = s.open(ctx, secret, tx.Now)
		row.Value = sealedKey{}
		row.Put(tx)
		return err
	})
	return held, err
}

func (s keyStore) open(
	ctx context.Context,
	secret string,
	now time.Time,
) (row storage.Row[sealedKey], none credential, err error) {
	row, err = s.table.Get(ctx, s.store, contracts.Namespace{}, recordID(secret))
	if errors.Is(err, storage.ErrCorrupt) {
		return row, none, errDamaged()
	}
	if err != nil {
		return row, none, err
	}
	if !now.Before(row.Value.ExpiresAt) {
		return row, none, contracts.Unauthenticated.Errorf("this sign-in has been used, or has expired")
	}
	aead, err := s.cipher(secret)
	if err != nil {
		return row, none, err
	}
	token, err := aead.Open(nil, nil, row.Value.Token, row.Value.label())
	if err != nil {
		return row, none, errDamaged()
	}
	return row, credential{string(token), row.Value.Person}, nil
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
