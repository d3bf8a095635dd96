// Package refserver composes a platform from a store and a keeper of secrets.
// It links neither: a host picks its own back ends.
package refserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/singleflight"

	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/gateway"
	"github.com/qilbee-tools/platform/gateway/httpapi"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/qilbee/service/addcase"
	"github.com/qilbee-tools/platform/qilbee/service/approval"
	"github.com/qilbee-tools/platform/qilbee/service/autorepair"
	"github.com/qilbee-tools/platform/qilbee/service/broken"
	"github.com/qilbee-tools/platform/qilbee/service/canary"
	"github.com/qilbee-tools/platform/qilbee/service/comparison"
	"github.com/qilbee-tools/platform/qilbee/service/development"
	"github.com/qilbee-tools/platform/qilbee/service/dryrun"
	"github.com/qilbee-tools/platform/qilbee/service/erasure"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/evaluation"
	"github.com/qilbee-tools/platform/qilbee/service/export"
	"github.com/qilbee-tools/platform/qilbee/service/failures"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/qilbee/service/join"
	"github.com/qilbee-tools/platform/qilbee/service/limits"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
	"github.com/qilbee-tools/platform/qilbee/service/move"
	"github.com/qilbee-tools/platform/qilbee/service/notify"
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
	"github.com/qilbee-tools/platform/refserver/console"
	"github.com/qilbee-tools/platform/refserver/signin"
	"github.com/qilbee-tools/platform/storage"
)

// Role is a part of the work. Any number of servers may have each, on one store.
type Role string

// The roles.
const (
	// RoleGateway serves invocations, and MCP.
	RoleGateway Role = "gateway"
	// RoleAPI serves every other route, MCP and the console.
	RoleAPI Role = "api"
	// RoleWorker runs evaluations and the tests of candidates, settles calls that nobody asks after, totals usage, and erases.
	RoleWorker Role = "worker"
)

// Roles returns every role.
func Roles() []Role { return []Role{RoleAPI, RoleGateway, RoleWorker} }

// Config is what a platform is made of. Store and Secrets are required.
type Config struct {
	Store   storage.Store
	Secrets storage.Secrets
	// Blobs, if set, keeps new files in place of Store. Those that Store has stay there.
	Blobs storage.Blobs
	// Roles are all of them unless set.
	Roles []Role
	// Authenticator replaces the platform's own keys, unless AcceptKeys keeps those working beside it.
	Authenticator access.Authenticator
	AcceptKeys    bool
	// SignIn, if set, also lets in the people of an OpenID Connect provider. Give every server the same.
	SignIn *signin.Config
	// Learning, if set, makes the learning runtime, as trials.New does.
	Learning func(access.Gate) (Learning, error)
	// Connect replaces HTTP as the way to reach registered executors.
	Connect executor.Connector
	// Joining, if set, lets executors register themselves, at the servers that have RoleAPI.
	Joining *Joining
	// CredentialHold is how long executors' credentials keep serving new calls
	// while Secrets cannot be read: placement.DefaultHold unless set.
	CredentialHold time.Duration
	// Limits bound each tenant at this server, and TenantLimits override them by name.
	Limits       quota.Limits
	TenantLimits map[string]quota.Limits
	// ReadyNeedsExecutor makes /readyz fail while no executor is healthy. Behind
	// a load balancer, that would also cut off receipts and administration.
	ReadyNeedsExecutor bool
	// Webhooks are told of what needs a person, by the servers that have RoleWorker.
	Webhooks []Webhook
	// Embedder, if set, has search rank by meaning too. Give every server the same model.
	Embedder Embedder
	// BeforeCall, if set, may refuse a new call before it is reserved.
	BeforeCall func(context.Context, NewCall) error
	// Subscribers are given events, by the servers that have RoleWorker.
	Subscribers []Subscriber
	// Metrics, if set, is given the platform's metrics.
	Metrics prometheus.Registerer
	Log     *slog.Logger
}

// Webhook is a URL that gets signed notifications.
type Webhook = notify.Webhook

// Joining says which executors may join, and where they are reached.
type Joining = join.Config

// JoinVerifier decides which tokens may join. Package kubernetes has one for the tokens of pods.
type JoinVerifier = join.Verifier

// Embedder is a model for search by meaning. Package embedding has one for OpenAI-compatible servers.
type Embedder = search.Embedder

// ErrTextRefused is an Embedder's error for texts that its model will not take, such as one that is too long.
var ErrTextRefused = search.ErrTextRefused

// Platform is an http.Handler, with the background work that goes with it.
type Platform struct {
	http.Handler

	config    Config
	monitor   *storage.Monitor
	directory access.Directory
	executors *placement.Service
	profiles  profile.Service
	moves     *move.Service
	gateway   *gateway.Gateway
	files     files.Service
	console   *console.Console
	// local is the API for clients in this process.
	local    http.Handler
	provider *signin.Provider // nil without Config.SignIn
	// readiness has concurrent requests to /readyz, which need no key, share one look at the database.
	readiness singleflight.Group

	// running ends when Shutdown begins.
	running    context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// New starts a platform. Call Shutdown before closing its store.
func New(config Config) (*Platform, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	monitor := storage.NewMonitor(config.Store, config.Log)
	config.Store = monitor
	gate := access.NewGate(config.Store, config.Log)
	learning, err := config.Learning(gate)
	if err != nil {
		return nil, err
	}
	notifier, err := config.notifier(gate)
	if err != nil {
		return nil, err
	}
	tenants := &quota.Quota{Default: config.Limits, Tenants: config.TenantLimits}
	p := &Platform{
		config:    config,
		monitor:   monitor,
		directory: access.Directory{Gate: gate, Gather: tenants.Gather},
		profiles:  profile.Service{Gate: gate},
		executors: placement.New(gate, config.Secrets, config.Connect, config.CredentialHold),
	}
	p.directory.Halted = p.executors.Halted
	if config.SignIn != nil {
		if p.provider, err = signin.New(*config.SignIn, p.directory); err != nil {
			return nil, err
		}
	}
	measures := newMetrics(p)
	secrets := toolsecret.Service{Gate: gate, Secrets: config.Secrets, Halted: p.executors.Halted}
	p.files = files.Service{Gate: gate, Bucket: config.Blobs, Quota: tenants, Restores: p.executors}
	p.gateway = gateway.New(gate, p.executors, tenants, secrets, p.files, measures.settled)
	if err := config.Metrics.Register(measures); err != nil {
		return nil, err
	}
	tools := registry.Registry{Gate: gate, Profiles: p.profiles, Executors: p.executors, Quota: tenants, Files: p.files}
	replays := replay.New(gate, p.gateway)
	evaluations, releases := evaluation.New(tools, p.gateway), release.New(gate, replays)
	reviews := review.New(gate, releases, p.gateway)
	p.moves = move.New(tools, evaluations, releases)
	releases.Moves, releases.Reviews = p.moves, reviews
	developments := development.New(tools, secrets, p.gateway, replays)
	repairs := autorepair.Service{Gate: gate, Developments: developments, Evaluations: evaluations, Replays: replays}
	services := httpapi.Services{
		Authenticator: p.authenticator(),
		Directory:     p.directory,
		Executors:     p.executors,
		Joins:         p.joins(gate),
		Profiles:      p.profiles,
		Gateway:       p.gateway,
		Files:         p.files,
		Secrets:       secrets,
		Learning:      learning,
		Registry:      tools,
		Suites:        suite.Service{Gate: gate, Quota: tenants},
		Policies:      policy.New(gate, evaluations, reviews),
		Evaluations:   evaluations,
		DryRuns:       dryrun.Service{Registry: tools, Evaluations: evaluations},
		Comparisons:   comparison.Service{Gate: gate, Invoker: p.gateway, Evaluations: evaluations.Waker},
		Exports:       export.Service{Gate: gate},
		Releases:      releases,
		Approvals:     approval.Service{Gate: gate},
		Broken:        broken.Service{Gate: gate},
		Replays:       replays,
		Canaries:      canary.Service{Gate: gate, Releases: releases},
		Failures:      failures.Service{Gate: gate, AfterBugs: repairs.AfterBugs},
		Cases:         addcase.Service{Registry: tools, Calls: p.gateway, Secrets: secrets},
		Reviews:       reviews,
		Moves:         p.moves,
		Developments:  developments,
		Usage:         usage.Service{Gate: gate},
		Meter:         meter.Service{Gate: gate},
		Limits:        limits.New(gate, tenants),
		Search:        search.New(gate, config.Embedder),
		Calls:         config.has(RoleGateway),
		Rest:          config.has(RoleAPI),
		Answered:      measures.answered,
		Log:           config.Log,
		Budget:        new(transfer.Budget),
	}
	// A running erasure stores its place among the sweeps, so their order must not change.
	services.Erasure = erasure.New(
		gate, p.gateway, services.Developments.Sweeps(), services.Suites.Sweeps(),
		evalstore.Records{Store: gate.Store}.Sweeps(), reviews.Sweeps(), services.DryRuns.Sweeps(),
	)
	services.Offboarding = offboard.Service{Gate: gate, Secrets: secrets, Gateway: p.gateway, Executors: p.executors}
	hostJobs, err := p.attachHost()
	if err != nil {
		return nil, err
	}
	p.Handler = transfer.WithDeadlines(p.withHealth(p.routes(services)))

	jobs := []func(context.Context){p.executors.Run, services.Limits.Run}
	if p.provider != nil {
		jobs = append(jobs, p.provider.Run)
	}
	if config.has(RoleWorker) {
		settled := feed.Feed{
			Store: gate.Store,
			Consumers: map[string]feed.Consumer{
				"usage": services.Usage.Count, "call_index": services.Usage.Index,
				"failures": services.Failures.Group, "canaries": services.Canaries.Watch, "meter": services.Meter.Count,
				"subscribers": p.subscriptions().Index,
			},
			Log: gate.Log,
		}
		jobs = append(
			jobs, p.gateway.Run, evaluations.Run, reviews.Run, p.moves.Run, services.Developments.Run,
			settled.Run, services.Erasure.Run, p.files.Run, learning.Run, repairs.Run, replays.Run,
			notifier.Run, services.Search.Run, services.Meter.Run, services.Offboarding.Run, services.Broken.Run,
		)
		jobs = append(jobs, hostJobs...)
		jobs = append(jobs, func(ctx context.Context) { storage.Maintain(ctx, gate.Store, gate.Log) })
	}
	p.running, p.stop = context.WithCancel(context.Background())
	for _, run := range jobs {
		p.background.Go(func() { run(p.running) })
	}
	return p, nil
}

func (p *Platform) joins(gate access.Gate) join.Service {
	service := join.Service{Gate: gate, Secrets: p.config.Secrets, Connect: p.config.Connect, Executors: p.executors}
	if p.config.Joining != nil {
		service.Config = *p.config.Joining
	}
	return service
}

func (p *Platform) authenticator() access.Authenticator {
	if p.provider != nil {
		return p.provider.Beside(p.ownAuthenticator())
	}
	return p.ownAuthenticator()
}

func (p *Platform) ownAuthenticator() access.Authenticator {
	switch host := p.config.Authenticator; {
	case host == nil:
		return p.directory
	case p.config.AcceptKeys:
		return p.directory.Beside(access.Checked(host))
	default:
		return access.Checked(host)
	}
}

// Shutdown stops the background work, refuses new calls, and follows those in
// flight until they settle or ctx ends. Whatever is left, another server finishes.
func (p *Platform) Shutdown(ctx context.Context) {
	p.stop()
	p.gateway.Drain(ctx)
	p.background.Wait()
	p.executors.CheckOut(ctx)
}

func (c Config) complete() (Config, error) {
	if c.Store == nil || c.Secrets == nil {
		return c, errors.New("a platform needs a Store and Secrets")
	}
	for _, role := range c.Roles {
		if !slices.Contains(Roles(), role) {
			return c, fmt.Errorf("%q is not a role; the roles are %v", role, Roles())
		}
	}
	if c.Connect == nil {
		c.Connect = remote.NewConnector(nil).Connect
	}
	if c.Joining != nil {
		if err := c.Joining.Check(c.Connect); err != nil {
			return c, fmt.Errorf("the settings for joining: %w", err)
		}
	}
	if c.Learning == nil {
		c.Learning = func(gate access.Gate) (Learning, error) { return noLearning{gate}, nil }
	}
	if c.Metrics == nil {
		c.Metrics = prometheus.NewRegistry()
	}
	c.Log = cmp.Or(c.Log, slog.Default())
	return c, nil
}

func (c Config) has(role Role) bool { return len(c.Roles) == 0 || slices.Contains(c.Roles, role) }
