// Package identity keeps, in an executor's data folder, the key with which it
// signs evidence and the credentials that it accepts from gateways.
package identity

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/storage/secretfile"
)

// Overlap is how long a dropped credential still works. It is longer than
// gateways take to notice a new one, so a rotation can be scripted with no pause.
const Overlap = 10 * time.Second

// Dir is an executor's data folder.
type Dir string

type credential struct {
	Secret string    `json:"secret"`
	Until  time.Time `json:"until,omitzero"`
}

func (c credential) expired(now time.Time) bool { return !c.Until.IsZero() && now.After(c.Until) }

func (d Dir) keyFile() string        { return filepath.Join(string(d), "signing-key") }
func (d Dir) credentialFile() string { return filepath.Join(string(d), "credentials.json") }

// Init makes the key and a first credential, where they are missing. The caller
// must have the folder to itself.
func (d Dir) Init() error {
	if _, err := d.Key(); errors.Is(err, fs.ErrNotExist) {
		seed := make([]byte, ed25519.SeedSize)
		rand.Read(seed)
		if err := secretfile.Write(d.keyFile(), seed); err != nil {
			return err
		}
	}
	_, err := d.read()
	if errors.Is(err, fs.ErrNotExist) {
		return d.write([]credential{newCredential()})
	}
	return err
}

// Key returns the signing key.
func (d Dir) Key() (ed25519.PrivateKey, error) {
	seed, err := secretfile.Read(d.keyFile())
	if err != nil {
		return nil, err
	}
	if len(seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("%s is not a signing key", d.keyFile())
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

// Credential returns the newest credential.
func (d Dir) Credential() (string, error) {
	credentials, err := d.read()
	if err != nil {
		return "", err
	}
	return credentials[len(credentials)-1].Secret, nil
}

// Accepts reports whether a credential is valid now. It reads the file each
// time, so a rotation needs no restart.
func (d Dir) Accepts(presented string) bool {
	credentials, _ := d.read()
	return slices.ContainsFunc(credentials, func(c credential) bool {
		return subtle.ConstantTimeCompare([]byte(presented), []byte(c.Secret)) == 1 && !c.expired(time.Now())
	})
}

// Rotate adds a new credential. The older ones work until they are dropped.
func (d Dir) Rotate() error {
	credentials, err := d.read()
	if err != nil {
		return err
	}
	return d.write(append(credentials, newCredential()))
}

// DropOld ends every credential but the newest, Overlap after now.
func (d Dir) DropOld(now time.Time) error {
	credentials, err := d.read()
	if err != nil {
		return err
	}
	for i := range len(credentials) - 1 {
		if credentials[i].Until.IsZero() {
			credentials[i].Until = now.Add(Overlap)
		}
	}
	return d.write(slices.DeleteFunc(credentials, func(c credential) bool { return c.expired(now) }))
}

func newCredential() credential { return credential{Secret: "qbx_" + rand.Text() + rand.Text()} }

func (d Dir) read() ([]credential, error) {
	content, err := secretfile.Read(d.credentialFile())
	if err != nil {
		return nil, err
	}
	var credentials []credential
	if json.Unmarshal(content, &credentials) != nil || len(credentials) == 0 {
		const format = "%s is damaged: remove it, restart the executor, and register it again"
		return nil, fmt.Errorf(format, d.credentialFile())
	}
	return credentials, nil
}

func (d Dir) write(credentials []credential) error {
	content, err := json.Marshal(credentials)
	if err != nil {
		return err
	}
	return secretfile.Write(d.credentialFile(), content)
}
