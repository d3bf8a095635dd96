// Package httpapi serves the platform over HTTP, and describes itself at
// /openapi.json. It only translates: every rule is in the services below it.
package httpapi

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humabunrouter"
	"github.com/uptrace/bunrouter"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/gateway"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/addcase"
	"github.com/qilbee-tools/platform/qilbee/service/approval"
	"github.com/qilbee-tools/platform/qilbee/service/broken"
	"github.com/qilbee-tools/platform/qilbee/service/canary"
	"github.com/qilbee-tools/platform/qilbee/service/comparison"
	"github.com/qilbee-tools/platform/qilbee/service/development"
	"github.com/qilbee-tools/platform/qilbee/service/dryrun"
	"github.com/qilbee-tools/platform/qilbee/service/erasure"
	"github.com/qilbee-tools/platform/qilbee/service/evaluation"
	"github.com/qilbee-tools/platform/qilbee/service/export"
	"github.com/qilbee-tools/platform/qilbee/service/failures"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/qilbee/service/join"
	"github.com/qilbee-tools/platform/qilbee/service/limits"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
	"github.com/qilbee-tools/platform/qilbee/service/move"
	"github.com/qilbee-tools/platform/qilbee/service/offboard"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/qilbee/service/policy"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/release"
	"github.com/qilbee-tools/platform/qilbee/service/replay"
	"github.com/qilbee-tools/platform/qilbee/service/review"
	"github.com/qilbee-tools/platform/qilbee/service/search"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
	"github.com/qilbee-tools/platform/qilbee/service/usage"
)

// Services are what the API serves.
type Services struct {
	Authenticator access.Authenticator
	Directory     access.Directory
	Executors     *placement.Service
	Joins         join.Service
	Profiles      profile.Service
	Registry      registry.Registry
	Suites        suite.Service
	Policies      *policy.Service
	Evaluations   *evaluation.Service
	DryRuns       dryrun.Service
	Comparisons   comparison.Service
	Exports       export.Service
	Releases      *release.Service
	Approvals     approval.Service
	Broken        broken.Service
	Replays       *replay.Service
	Canaries      canary.Service
	Failures      failures.Service
	Cases         addcase.Service
	Reviews       *review.Service
	Moves         *move.Service
	Gateway       *gateway.Gateway
	Files         files.Service
	Secrets       toolsecret.Service
	Developments  *development.Service
	Erasure       *erasure.Service
	Learning      Learning
	Search        *search.Service
	Usage         usage.Service
	Meter         meter.Service
	Limits        *limits.Service
	Offboarding   offboard.Service
	Log           *slog.Logger

	// Budget bounds the bytes of the requests and replies in flight.
	Budget *transfer.Budget
	// Calls is whether to serve the routes of invocations, and Rest whether to serve the others.
	Calls, Rest bool
	// Answered is told of each request to one of the API's operations.
	Answered func(operation string, status int, took time.Duration)
}

type server struct {
	Services
	api                   huma.API
	failures, podFailures access.FailureLimit
}

// New returns the API's handler.
func New(services Services) http.Handler {
	router := bunrouter.New(bunrouter.WithNotFoundHandler(noRoute), bunrouter.WithMethodNotAllowedHandler(noRoute))
	s := &server{Services: services, api: humabunrouter.New(router, config())}
	s.api.UseMiddleware(s.observe, s.recoverPanics, s.authenticate, s.checkRole, s.claimBytes)
	s.invocationRoutes()
	s.eventRoutes()
	s.fileRoutes()
	s.toolRoutes()
	s.searchRoutes()
	s.evaluationRoutes()
	s.approvalRoutes()
	s.brokenRoutes()
	s.replayRoutes()
	s.canaryRoutes()
	s.failureRoutes()
	s.caseRoutes()
	s.policyRoutes()
	s.permissionRoutes()
	s.developmentRoutes()
	s.learningRoutes()
	s.accessRoutes()
	s.erasureRoutes()
	s.usageRoutes()
	s.limitRoutes()
	s.offboardingRoutes()
	s.executorRoutes()
	s.joinRoute()
	correctSchemas(s.api.OpenAPI().Components.Schemas)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// An escaped slash would reach another route, and NUL makes bunrouter panic.
		if strings.Count(r.URL.EscapedPath(), "/") != strings.Count(r.URL.Path, "/") ||
			strings.ContainsRune(r.URL.Path, 0) {
			problem.From(contracts.InvalidRequest.Errorf("no name or ID has a slash or a NUL in it")).ServeHTTP(w, r)
			return
		}
		r = r.Clone(r.Context())
		// bunrouter would match the raw path, and pass %3A on as it is.
		r.URL.RawPath = ""
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		router.ServeHTTP(w, r)
	})
}

func noRoute(w http.ResponseWriter, r bunrouter.Request) error {
	problem.From(
		contracts.NotFound.Errorf("there is no route %s %.200q; /openapi.json lists them", r.Method, r.URL.Path),
	).ServeHTTP(w, r.Request)
	return nil
}

func config() huma.Config {
	return huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info: &huma.Info{
				Title:       "Qilbee",
				Version:     "1",
				Description: "Stores the tools that agents write, releases them on evidence, and runs each call at most once.",
			},
			Components: &huma.Components{
				Schemas: huma.NewMapRegistry("#/components/schemas/", schemaName),
				SecuritySchemes: map[string]*huma.SecurityScheme{
					"key": {Type: "http", Scheme: "bearer"},
					"pod": {Type: "http", Scheme: "bearer", Description: "A pod's token, which is only for joining."},
				},
			},
			Security: []map[string][]string{{"key": {}}},
		},
		OpenAPIPath:                  "/openapi",
		DefaultFormat:                "application/json",
		RejectUnknownQueryParameters: true,
		Formats:                      map[string]huma.Format{"application/json": jsonFormat, "json": jsonFormat},
		Transformers:                 []huma.Transformer{restate},
	}
}

var jsonFormat = huma.Format{
	Unmarshal: strictjson.UnmarshalRequest,
	Marshal: func(w io.Writer, value any) error {
		body, err := strictjson.Marshal(value)
		if err == nil {
			_, err = w.Write(append(body, '\n'))
		}
		return err
	},
}

// publishedNames are the schemas whose names in the OpenAPI document differ from their Go types'.
var publishedNames = map[string]string{
	"CaseResult": "Trial", "CaseRun": "Attempt", "HiddenResults": "HiddenTrials",
	"OutsideCallRequest": "TrialRequest", "ReleaseEvidence": "Grounds", "SearchResult": "Found",
}

func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, hint)
	return cmp.Or(publishedNames[name], name)
}
