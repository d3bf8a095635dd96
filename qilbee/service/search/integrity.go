package search

import (
	"cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/vector"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(listings, verifyListing),
		integrity.Of(editions, func(e integrity.Exam, edition int) {
			last, err := listings.Scan(e.Ctx, e.Store, newestListing(e.In))
			e.Check(err)
			e.Want(len(last) == 1 && last[0].Rank == rankOf(edition), "it is not that of the newest listing")
		}),
		integrity.Of(embeddings, verifyEmbedding),
		integrity.Of(embeddingJobs, func(e integrity.Exam, job embeddingJob) {
			e.Named(modelKey(job.Model))
			e.Want(job.Cursor <= rankOf(integrity.Read(e, editions, "")), "it is past the newest listing")
		}),
	}
}

// NeedListing wants a tool to have a listing.
func NeedListing(e integrity.Exam, tool string) { integrity.Need(e, listings, tool) }

func verifyEmbedding(e integrity.Exam, stored embedding) {
	key := modelKey(stored.Model)
	e.Named(key + "/" + stored.Tool)
	NeedListing(e, stored.Tool)
	job := integrity.Read(e, embeddingJobs, key)
	e.Want(vector.FromBytes(stored.Vector).Exists(), "its vector is empty")
	// A job that was damaged has started again, and may not know the size yet.
	e.Want(job.Dimensions == 0 || job.Dimensions == len(stored.Vector), "its vector is not of its model's size")
}

func verifyListing(e integrity.Exam, listed listing) {
	e.Named(listed.Tool)
	tool := registry.ReadTool(e, e.ID)
	current := cmp.Or(tool.Release, new(contracts.Release))
	fresh := listed.Release == current.Number && listed.Artifact == current.Artifact &&
		listed.Withdrawn == (release.CheckUsable(tool, current.Artifact) != nil)
	e.Want(fresh, "it is not of its tool's current release")
	integrity.Need(e, editions, "")
}
