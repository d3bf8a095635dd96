package s3

import "time"

func (b *Blobs) SetStallTimeout(timeout time.Duration) { b.stallTimeout = timeout }
