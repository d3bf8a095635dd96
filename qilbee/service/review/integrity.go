package review

import (
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(reviews, func(e integrity.Exam, review contracts.Review) {
			tool, _, _ := strings.Cut(e.ID, "/")
			e.Want(review.Tool == tool, "it is another tool's")
			registry.NeedRelease(e, review.Tool, review.Release, review.Artifact)
			evalstore.NeedPolicy(e, review.Policy)
		}),
		integrity.Of(jobs, func(e integrity.Exam, j job) {
			registry.NeedTool(e, e.ID)
			e.Scheduled(j.Open.ID != "")
		}),
	}
}
