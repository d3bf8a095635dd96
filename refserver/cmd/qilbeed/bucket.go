package main

import (
	"os"

	"github.com/qilbee-tools/platform/refserver/config"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/s3"
)

// openBlobs returns nil if no bucket is configured. It contacts nothing, and leaves nothing to close.
func openBlobs(settings config.Bucket) (storage.Blobs, error) {
	if !settings.IsSet() {
		return nil, nil //nolint:nilnil // refserver.Config.Blobs is optional
	}
	roots, err := config.Roots(settings.CAFile)
	if err != nil {
		return nil, err
	}
	blobs, err := s3.New(s3.Config{
		Endpoint: settings.Endpoint, Bucket: settings.Name, Prefix: settings.Prefix, Region: settings.Region,
		Roots:       roots,
		AccessKeyID: settings.AccessKeyID, SecretAccessKey: settings.SecretAccessKey, MachineRole: settings.MachineRole,
	})
	if err != nil {
		return nil, err
	}
	return blobs, nil
}

// openBlobs opens the bucket of the server that the flags name. dev has none.
func (f *storeFlags) openBlobs() (storage.Blobs, error) {
	if !f.ofServer() {
		return openBlobs(config.Bucket{})
	}
	settings, err := config.Load(*f.config, os.Environ())
	if err != nil {
		return nil, err
	}
	return openBlobs(settings.Bucket)
}
