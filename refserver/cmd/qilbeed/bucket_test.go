package main

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/refserver/config"
	"github.com/qilbee-tools/platform/storage/s3/s3test"
)

func TestWithNoBucketThereAreNoBlobs(t *testing.T) {
	if parts, err := platformConfig(config.Config{}); err != nil || parts.Blobs != nil {
		t.Errorf("got %v, %v", parts.Blobs, err)
	}
}

func TestABucketThatIsDownStopsOnlyDoctor(t *testing.T) {
	server := s3test.Start(t)
	bucket := server.Bucket(t)
	settings := config.Config{Bucket: config.Bucket{
		Endpoint: bucket.Endpoint, Name: bucket.Bucket, Prefix: "qilbee",
		AccessKeyID: bucket.AccessKeyID, SecretAccessKey: bucket.SecretAccessKey,
	}}
	examine := func() error {
		parts, err := platformConfig(settings)
		if err != nil {
			t.Fatal(err)
		}
		return checkBucket(t.Context(), parts.Blobs)
	}
	if err := examine(); err != nil {
		t.Error(err)
	}
	server.Stop()
	if err := examine(); err == nil || !strings.Contains(err.Error(), "settings under [bucket]") {
		t.Errorf("with the bucket down, got %v", err)
	}
}
