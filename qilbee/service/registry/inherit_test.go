package registry_test

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/packages/packagestest"
	"github.com/qilbee-tools/platform/executor/python"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

const twoFunctions = "def a(): return 1\ndef b(): return 2\n"

func declaring(setting string) string {
	return "# /// script\n# [tool.qilbee]\n# " + setting + "\n# ///\n"
}

// profile creates one that is the default but for a change.
func (r rig) profile(name string, change func(*contracts.ProfileRequest)) {
	request := contracts.ProfileRequest{
		Spec: contracts.ProfileSpec{Runtime: must(client.Collect(r.Client.Executors(r.Context())))[0].Runtime},
	}
	change(&request)
	must(r.Client.CreateProfile(r.Context(), name, request))
}

func roomy(p *contracts.ProfileRequest) { p.Spec.Limits.WallMS = 60_000 }

// equipped starts a platform with the profile roomy and the secret TOKEN, that evaluates tools with hosts.
func equipped(t *testing.T) rig {
	r := start(t)
	r.profile("roomy", roomy)
	must(r.Client.SetPolicy(t.Context(), "", contracts.PolicySpec{Rule: contracts.RuleSuite, LiveEval: true}))
	must(r.Client.SetSecret(t.Context(), "TOKEN", "hunter2"))
	return r
}

func withEverything() contracts.PushRequest {
	return contracts.PushRequest{
		Source:   twoFunctions,
		Function: "b",
		Profile:  "roomy",
		Hosts:    []string{"a.invalid"},
		Secrets:  []string{"TOKEN"},
		Grant:    true,
	}
}

const everything = "--profile roomy --allow-host a.invalid:443 --secret TOKEN --function b"

func (r rig) expectInherited(tool, source, want string) contracts.Artifact {
	r.Helper()
	// The empty lists are what a model sends for arguments that it does not use.
	pushed, err := r.Client.Push(
		r.Context(), tool, contracts.PushRequest{Source: source, Hosts: []string{}, Secrets: []string{}},
	)
	if got := pushed.Inherited.Flags(); err != nil || got != want {
		r.Errorf("%s inherited %q, %v, want %q", tool, got, err, want)
	}
	return pushed
}

func TestAReleaseWithNoRecordOfItsOptionsIsInheritedFrom(t *testing.T) {
	r := equipped(t)
	r.profile("billing", func(p *contracts.ProfileRequest) { p.Spec.Hosts = []string{"billing.invalid"} })
	must(r.Client.Grant(t.Context(), "declared", contracts.GrantRequest{Profile: "roomy", Secrets: []string{"TOKEN"}}))
	for tool, test := range map[string]struct {
		push       contracts.PushRequest
		next, want string
	}{
		"flagged":  {withEverything(), twoFunctions + "# again", everything},
		"billed":   {contracts.PushRequest{Source: one, Profile: "billing", Grant: true}, one + "# again", "--profile billing"},
		"plain":    {contracts.PushRequest{Source: "def a(): return 1"}, "def a(): return 1\ndef run(): return a()", ""},
		"declared": {contracts.PushRequest{Source: declaring("secrets = ['TOKEN']\n# profile = 'roomy'") + one}, one, ""},
	} {
		released := r.ship(tool, test.push)
		rewrite(r, "artifact", here, tool+"/"+released.Digest.Hex(), func(a *contracts.Artifact) { a.Options = nil })
		if again := r.expectInherited(tool, test.push.Source, test.want); again.Digest != released.Digest {
			t.Errorf("the unchanged file of %s is another artifact", tool)
		}
		r.expectInherited(tool, test.next, test.want)
	}
}

func TestAMovedReleaseIsInheritedFrom(t *testing.T) {
	r := equipped(t)
	r.profile("later", func(p *contracts.ProfileRequest) { roomy(p); p.Spec.TimeZone = "Asia/Tokyo" })
	r.ship("recorded", withEverything())
	early := r.ship("early", withEverything())
	rewrite(r, "artifact", here, "early/"+early.Digest.Hex(), func(a *contracts.Artifact) { a.Options = nil })
	must(r.Client.Grant(t.Context(), "declared", contracts.GrantRequest{Profile: "roomy"}))
	r.ship("declared", contracts.PushRequest{Source: declaring("profile = 'roomy'") + one})

	request := contracts.MoveRequest{Profiles: []contracts.Replacement{{From: "roomy", To: "later"}}}
	move := must(r.Client.Move(t.Context(), client.NewID(), request))
	for move.FinishedAt.IsZero() {
		move = must(r.Client.MoveStatus(t.Context(), move.ID, time.Minute))
	}
	moved := must(r.Client.Tool(t.Context(), "early")).Release.Artifact
	r.damage("artifact_counterpart", here, "early/"+moved.Hex()+"/"+early.Digest.Hex())
	if all, err := (registry.Catalog{Store: r.Config.Store}).Counterparts(t.Context(), here, "early", moved); len(
		all,
	) != 2 {
		t.Errorf("past a damaged link, the counterparts are %v, %v", all, err)
	}
	for _, tool := range []string{"recorded", "early", "declared"} {
		current := must(r.Client.Tool(t.Context(), tool)).Release
		source := must(r.Client.Artifact(t.Context(), tool, string(current.Artifact))).Source
		again := must(r.Client.Push(t.Context(), tool, contracts.PushRequest{Source: source}))
		if current.Number != 2 || again.Digest != current.Artifact {
			t.Errorf("%s is at %+v, and its file gives %+v", tool, current, again)
		}
	}
}

func TestAToolThatNamedNoProfileFollowsTheDefault(t *testing.T) {
	r := start(t)
	released := r.ship("f", contracts.PushRequest{Source: one})
	r.profile("roomy", func(p *contracts.ProfileRequest) { roomy(p); p.Default = true })
	if r.expectInherited("f", one, "").Profile == released.Profile {
		t.Error("it kept the former default")
	}
}

func TestAPushInheritsFromAReleaseMadeWhileItWasDescribed(t *testing.T) {
	t.Parallel()
	var hold atomic.Bool
	held, proceed := make(chan struct{}), make(chan struct{})
	r := rig{t, qilbeetest.Start(t, qilbeetest.Options{Between: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if strings.HasSuffix(request.URL.Path, "/describe") && hold.Swap(false) {
				close(held)
				<-proceed
			}
			next.ServeHTTP(w, request)
		})
	}})}
	r.profile("roomy", roomy)
	hold.Store(true)
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.expectInherited("f", one+"# slow", "--profile roomy")
	}()
	defer func() { close(proceed); <-done }()
	<-held
	r.ship("f", contracts.PushRequest{Source: one, Profile: "roomy", Grant: true})
}

func TestInheritedPackagesKeepTheirVersions(t *testing.T) {
	t.Parallel()
	index := packagestest.NewIndex(
		t, packagestest.Package{Name: "greeter", Version: "1.0"}, packagestest.Package{Name: "other", Version: "1.0"},
	)
	runner := must(builtin.Python(t.Context(), builtin.Config{Python: python.Config{Packages: index.Config(t)}}))
	r := rig{t, qilbeetest.Start(t, qilbeetest.Options{Runner: runner})}
	source := func(dependency string) string {
		return "# /// script\n# dependencies = ['" + dependency + "']\n# ///\nimport greeter\n" + one
	}
	released := r.ship("f", contracts.PushRequest{Source: source("other"), Packages: []string{"greeter"}})
	index.Add(packagestest.Package{Name: "greeter", Version: "2.0"})

	if r.expectInherited("f", source("other"), "--with greeter").Digest != released.Digest {
		t.Error("the unchanged file is another artifact")
	}
	if revised := r.expectInherited(
		"f", source("other")+"# again", "--with greeter",
	); revised.Packages.Lock != released.Packages.Lock {
		t.Errorf("the lock became %s", revised.Packages.Lock)
	}
	for _, restated := range []contracts.Artifact{
		must(r.Client.Push(t.Context(), "f", contracts.PushRequest{Source: source("other"), Packages: []string{"greeter"}})),
		r.expectInherited("f", source("Greeter>=2"), ""),
	} {
		if !strings.Contains(restated.Packages.Lock, "greeter==2.0") {
			t.Errorf("a restated package is locked as %s", restated.Packages.Lock)
		}
	}
}

// candidate plays a worker that answers a development with a source.
func (r rig) candidate(
	request contracts.DevelopmentRequest, source string,
) (contracts.Development, contracts.Artifact) {
	r.Helper()
	d := must(r.Client.Develop(r.Context(), client.NewID(), request))
	fence := must(r.Client.Claim(r.Context(), client.NewID(), contracts.ClaimRequest{LeaseMS: 600_000})).Fence
	for _, report := range []contracts.WorkerReport{
		{Fence: fence, Kind: contracts.ReportReserve, MaxTokens: new(int64(100))},
		{Fence: fence, Kind: contracts.ReportCandidate, Source: source, Tokens: new(int64(10))},
	} {
		report.Revision = must(r.Client.Development(r.Context(), d.ID, 0, 0)).Revision
		d = must(r.Client.ReportWork(r.Context(), d.ID, client.NewID(), report))
	}
	if failure := d.Attempts[0].Failure; failure != nil {
		r.Fatal(failure.Message)
	}
	return d, must(r.Client.Artifact(r.Context(), d.Tool, string(d.Attempts[0].Candidate)))
}

func TestADevelopmentInherits(t *testing.T) {
	r := equipped(t)
	released := r.ship("f", withEverything())
	request := contracts.DevelopmentRequest{Tool: "f", Objective: "Tidy it"}
	expectKept := func(source string) {
		t.Helper()
		d, candidate := r.candidate(request, source)
		if d.Inherited.Flags() != everything || candidate.Profile != released.Profile || len(candidate.Secrets) != 1 ||
			candidate.Function != "b" {
			t.Errorf("it inherited %+v, and its candidate is %+v", d.Inherited, candidate)
		}
	}
	expectKept(twoFunctions + "# tidy")

	afresh := contracts.DevelopmentRequest{Tool: "f", Objective: "Start again", NoInherit: true}
	if d, candidate := r.candidate(afresh, one); d.Inherited.Flags() != "" || candidate.Tree != (contracts.Tree{}) {
		t.Errorf("it inherited %+v, and its candidate is %+v", d.Inherited, candidate)
	}

	must(r.Client.Revoke(t.Context(), "f", contracts.RevokeRequest{Artifact: string(released.Digest), Reason: "wrong"}))
	expectKept(twoFunctions + "# replaced")

	must(r.Client.Grant(t.Context(), "f", contracts.GrantRequest{Profile: "roomy", Withdraw: true}))
	_, err := r.Client.Develop(t.Context(), client.NewID(), request)
	if !errors.Is(err, contracts.NotGranted) || !strings.Contains(err.Error(), "--profile roomy") {
		t.Errorf("with its profile withdrawn, the request gave %v", err)
	}
}
