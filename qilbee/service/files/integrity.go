package files

import (
	"errors"
	"io"
	"path"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/filequota"
	"github.com/qilbee-tools/platform/storage"
)

// RecordKinds are this package's records, for integrity.Check, which then reads every file. The bucket may be nil.
func RecordKinds(bucket storage.Blobs) []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(records, func(e integrity.Exam, file record) { verifyFile(e, file, bucket) }),
		integrity.Of(holds, verifyHold),
		integrity.Of(releases, func(e integrity.Exam, r release) { e.Scheduled(r != release{}) }),
		integrity.Of(blobs, func(e integrity.Exam, _ blob) { e.Scheduled(e.Rank != "") }),
		filequota.RecordKind(),
		integrity.Opaque(storage.BlobChunks), // which the files that have them check
	}
}

func verifyFile(e integrity.Exam, file record, bucket storage.Blobs) {
	if file == (record{}) {
		return
	}
	e.Want(!integrity.Read(e.At(everywhere), blobs, file.Blob).Removed, "its blob was removed")
	if e.Failed() {
		return
	}
	content, err := Service{Gate: access.Gate{Store: e.Store}, Bucket: bucket}.openBlob(e.Ctx, file.Blob)
	if err == nil {
		defer content.Close()
		_, err = transfer.Copy(io.Discard, digest.Verified(content, file.Size, digest.Digest(digest.Prefix+e.ID)))
	}
	if errors.Is(err, storage.ErrUnavailable) {
		e.Abort(err)
	}
	e.Want(err == nil, "its blob %s is missing or damaged: %v", file.Blob, err)
}

func verifyHold(e integrity.Exam, h hold) {
	if h == (hold{}) {
		e.Want(e.Rank == "", "it has ended, and is still listed")
		return
	}
	holderID, hex := path.Split(e.ID)
	kind, id, _ := strings.Cut(strings.TrimSuffix(holderID, "/"), "/")
	rank := Holder{kind + "/", id, h.By}.rank(digest.Digest(digest.Prefix + hex))
	e.Want(e.Rank == rank, "it is not listed under its file and its maker")
	e.Want(integrity.Read(e, records, hex).Blob != "", "its file is gone")
}

// NeedHeld wants a holder to have some files.
func NeedHeld(e integrity.Exam, holder Holder, files []contracts.File) {
	for _, file := range files {
		e.Want(integrity.Read(e, holds, holder.holdID(file.Digest)) != hold{}, "it no longer holds %s", file.Digest)
	}
}
