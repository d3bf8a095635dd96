package config

import (
	"errors"
	"net/url"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage/secretfile"
)

// Bucket is where new files are kept. With none of it set, the database keeps them.
type Bucket struct {
	Endpoint       string `toml:"endpoint"`
	Name           string `toml:"name"`
	Prefix         string `toml:"prefix"`
	Region         string `toml:"region"`
	CAFile         string `toml:"ca_file"`
	AllowPlaintext bool   `toml:"allow_plaintext"`

	AccessKeyID         string `toml:"access_key_id"`
	SecretAccessKey     string `toml:"secret_access_key"`
	SecretAccessKeyFile string `toml:"secret_access_key_file"`
	MachineRole         bool   `toml:"machine_role"`
}

// IsSet reports whether a bucket is configured.
func (b Bucket) IsSet() bool { return b != Bucket{} }

func (b *Bucket) resolve() error {
	if b.SecretAccessKeyFile == "" {
		return nil
	}
	if b.SecretAccessKey != "" {
		return errors.New("set bucket.secret_access_key or bucket.secret_access_key_file, and not both")
	}
	content, err := secretfile.Read(b.SecretAccessKeyFile)
	b.SecretAccessKey = strings.TrimSpace(string(content))
	return err
}

// check leaves the form of each value to package s3.
func (b Bucket) check() error {
	endpoint, err := url.Parse(b.Endpoint)
	switch {
	case !b.IsSet():
		return nil
	case b.Endpoint == "" || b.Name == "":
		return errors.New("a bucket needs both bucket.endpoint and bucket.name")
	case (b.AccessKeyID == "") != b.MachineRole || (b.SecretAccessKey == "") != b.MachineRole:
		return errors.New("set bucket.access_key_id with its secret, or else bucket.machine_role")
	case err == nil && endpoint.Scheme == "http" && !contracts.IsLoopback(endpoint.Hostname()) && !b.AllowPlaintext:
		return errors.New("bucket.endpoint would carry files in the clear: " +
			"use https, or on a private network set bucket.allow_plaintext")
	}
	return nil
}
