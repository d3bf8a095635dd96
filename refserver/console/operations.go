package console

import (
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

var operationRoutes = routes{
	"GET /scopes/{scope}/key":                        showKey,
	"GET /scopes/{scope}/developments":               showDevelopments,
	"GET /scopes/{scope}/developments/{id}":          showDevelopment,
	"POST /scopes/{scope}/developments/{id}/cancel":  cancelDevelopment,
	"POST /scopes/{scope}/developments/{id}/resolve": resolveDevelopment,
	"GET /scopes/{scope}/learning":                   showLearning,
	"GET /scopes/{scope}/executors":                  showExecutors,
	"GET /scopes/{scope}/audit":                      showAudit,
}

type learningPage struct {
	contracts.LearningStatus
	Jobs    listing[contracts.LearningJob]
	Reviews listing[contracts.LearningReview]
}

func showLearning(v *visit) error {
	status, err := v.api.RuntimeStatus(v.ctx)
	if err != nil {
		return err
	}
	page := learningPage{LearningStatus: status.Learning}
	if v.Can(contracts.CanAudit) && page.Registered {
		// They come oldest first, and the newest matter most.
		jobs, err := client.Collect(v.api.LearningJobs(v.ctx, false))
		slices.Reverse(jobs)
		page.Jobs = listing[contracts.LearningJob]{jobs[:min(len(jobs), rowsPerPage)], len(jobs) > rowsPerPage, err}
		page.Reviews = first(rowsPerPage, v.api.LearningReviews(v.ctx))
	}
	return v.show("learning", "Learning", page)
}

func showExecutors(v *visit) error {
	executors, err := client.Collect(v.api.Executors(v.ctx))
	if err != nil {
		return err
	}
	v.autoRefresh()
	return v.show("executors", "Executors", executors)
}
