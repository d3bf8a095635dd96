package s3

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/minio/minio-go/v7"

	"github.com/qilbee-tools/platform/storage"
)

// quotaCodes are Ceph's and MinIO's. S3 has no standard one, since it is never full.
var quotaCodes = []string{"QuotaExceeded", "XMinioAdminBucketQuotaExceeded"}

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[minio.ErrorResponse](err)
	return ok && refusal.Code == code
}

// failure makes an error of the library's, if any, one of those that storage.Blobs allows.
func (b *Blobs) failure(verb, key string, err error) error {
	if err == nil {
		return nil
	}
	kind := storage.ErrUnavailable
	if refusal, ok := errors.AsType[minio.ErrorResponse](err); ok {
		if refusal.StatusCode == http.StatusInsufficientStorage || slices.Contains(quotaCodes, refusal.Code) {
			kind = storage.ErrFull
		}
		// Its message is left out, since it may quote the request's credentials.
		err = fmt.Errorf("the service answered %d %.64q", refusal.StatusCode, refusal.Code)
	}
	return fmt.Errorf("%w: %s %q in bucket %s: %w", kind, verb, key, b.bucket, err)
}
