package contracts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// DefaultProfile stands for whichever profile an administrator made the default for a tool's language.
const DefaultProfile = "default"

// Runtime is what runs a tool: a language at a version, under an isolation.
type Runtime struct {
	Name    string        `json:"name" example:"cpython-3.11.2"`
	Digest  digest.Digest `json:"digest" doc:"Of the interpreter and its standard library."`
	Harness string        `json:"harness" doc:"Version of the convention by which tools are called."`
	// Isolation is left out for bubblewrap, so the digests that were made before it existed still hold.
	Isolation string `json:"isolation,omitzero" doc:"Left out for bubblewrap."`
}

// String tells runtimes apart for people, also when only their harnesses differ.
func (r Runtime) String() string {
	return fmt.Sprintf("%s (%s, %s)", r.Label(), r.Digest.Short(), r.Harness)
}

// Label is its name, with its isolation unless that is bubblewrap.
func (r Runtime) Label() string {
	if r.Isolation == "" {
		return r.Name
	}
	return r.Name + " under " + r.Isolation
}

// Language is the name before the harness's version: "python" for "python.v1".
// A runtime that names no harness is Python's.
func (r Runtime) Language() string {
	language, _, _ := strings.Cut(r.Harness, ".")
	return cmp.Or(language, "python")
}

// Limits bound one call. In a request, a limit left out takes its default.
type Limits struct {
	WallMS      int64 `json:"wall_ms,omitzero"`
	MemoryBytes int64 `json:"memory_bytes,omitzero"`
	Processes   int   `json:"processes,omitzero"`
	InputBytes  int   `json:"input_bytes,omitzero"`
	OutputBytes int   `json:"output_bytes,omitzero"`
	// FileBytes stays 0 at its default, so that older profiles keep their digests. Read it with Files.
	FileBytes int64 `json:"file_bytes,omitzero" doc:"Of a call's files, each way. Left out for 100 MiB."`
}

// MaxLimits is the most that a profile may allow.
func MaxLimits() Limits {
	return Limits{
		WallMS:      time.Hour.Milliseconds(),
		MemoryBytes: 16 << 30,
		Processes:   1024,
		InputBytes:  MaxPayloadBytes,
		OutputBytes: MaxPayloadBytes,
		FileBytes:   MaxFileBytes,
	}
}

// Wall is the longest that a call may take.
func (l Limits) Wall() time.Duration { return time.Duration(l.WallMS) * time.Millisecond }

// Files is the most that a call's files may come to, each way.
func (l Limits) Files() int64 { return cmp.Or(l.FileBytes, DefaultFileBytes) }

// Within reports whether no limit is above the ceiling's.
func (l Limits) Within(ceiling Limits) bool {
	return l.WallMS <= ceiling.WallMS && l.MemoryBytes <= ceiling.MemoryBytes && l.Processes <= ceiling.Processes &&
		l.InputBytes <= ceiling.InputBytes && l.OutputBytes <= ceiling.OutputBytes && l.FileBytes <= ceiling.FileBytes
}

// ProfileSpec states where code runs. A profile's digest is that of its spec.
type ProfileSpec struct {
	Runtime  Runtime  `json:"runtime"`
	Limits   Limits   `json:"limits,omitzero"`
	Hosts    []string `json:"hosts,omitzero" doc:"All that a call may reach, each as HOST:PORT."`
	Preload  []string `json:"preload,omitzero" doc:"Packages that an executor may import ahead of a call, beside those on its own list."`
	HashSeed uint32   `json:"hash_seed,omitzero"`
	TimeZone string   `json:"time_zone,omitzero"`
	Locale   string   `json:"locale,omitzero"`
}

// WithDefaults fills in what the spec leaves out.
func (s ProfileSpec) WithDefaults() ProfileSpec {
	s.Limits = Limits{
		WallMS:      cmp.Or(s.Limits.WallMS, 10_000),
		MemoryBytes: cmp.Or(s.Limits.MemoryBytes, 512<<20),
		Processes:   cmp.Or(s.Limits.Processes, 64),
		InputBytes:  cmp.Or(s.Limits.InputBytes, 1<<20),
		OutputBytes: cmp.Or(s.Limits.OutputBytes, 1<<20),
		FileBytes:   s.Limits.FileBytes,
	}
	s.TimeZone = cmp.Or(s.TimeZone, "UTC")
	s.Locale = cmp.Or(s.Locale, "C.UTF-8")
	return s
}

var (
	isTimeZone    = matcher(`^[A-Za-z0-9_+-]{1,32}(/[A-Za-z0-9_+-]{1,32}){0,2}$`)
	isPackageName = matcher(`^[a-z0-9][a-z0-9-]{0,99}$`)
)

func badPackageName(name string) bool { return !isPackageName(name) }

// Check refuses a spec under which nothing could run.
func (s ProfileSpec) Check() error {
	const leastMemory = 32 << 20
	l, most := s.Limits, MaxLimits()
	switch {
	case !s.Runtime.Digest.Valid():
		return InvalidRequest.Errorf("a profile needs the digest of an executor's runtime")
	case l.WallMS < 1 || l.Processes < 1 || l.InputBytes < 1 || l.OutputBytes < 1 || l.FileBytes < 0:
		return InvalidRequest.Errorf("a profile's limits must be positive")
	case l.MemoryBytes < leastMemory:
		return InvalidRequest.Errorf("a profile must allow at least %s of memory", FormatBytes(leastMemory))
	case !l.Within(most):
		const format = "a profile may allow at most %v, %s of memory, %d processes, inputs and outputs of %s, " +
			"and files of %s"
		memory, payload := FormatBytes(most.MemoryBytes), FormatBytes(MaxPayloadBytes)
		return LimitExceeded.Errorf(format, most.Wall(), memory, most.Processes, payload, FormatBytes(most.FileBytes))
	case len(s.Preload) > 64:
		return InvalidRequest.Errorf("a profile may preload up to 64 packages")
	case slices.ContainsFunc(s.Preload, badPackageName):
		const format = "%.80q cannot be preloaded: give one package's name alone, in lower case and with hyphens"
		return InvalidRequest.Errorf(format, s.Preload[slices.IndexFunc(s.Preload, badPackageName)])
	case !isTimeZone(s.TimeZone):
		return InvalidRequest.Errorf("time zone %.80q is not a name like UTC or Europe/Lisbon", s.TimeZone)
	}
	_, err := CleanHosts(s.Hosts)
	return err
}

// Profile is an administrator's immutable, named statement of where code runs.
type Profile struct {
	Name      string        `json:"name"`
	Digest    digest.Digest `json:"digest"`
	Spec      ProfileSpec   `json:"spec"`
	Tenants   []string      `json:"tenants,omitzero" doc:"If set, the only tenants that may use it."`
	CreatedAt time.Time     `json:"created_at"`
	Default   bool          `json:"default,omitzero" doc:"In a list, marks the profile of its language's pushes that name none."`
	Successor string        `json:"successor,omitzero" doc:"In a list, for a retired profile, the one that has taken its place."`
}

// ProfileRequest creates a profile.
type ProfileRequest struct {
	Spec    ProfileSpec `json:"spec"`
	Tenants []string    `json:"tenants,omitzero" doc:"Who may use it. By default all, but if it has hosts, only the operator's."`
	Default bool        `json:"default,omitzero" doc:"Use it for the pushes in its language that name no profile."`
}
