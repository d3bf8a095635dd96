package contracts

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// KindTool is the kind of an artifact that can be called. Its runtime says in which language.
const KindTool = "tool"

// Signature is how a tool is called.
type Signature struct {
	Function     string          `json:"function"`
	Framework    string          `json:"framework,omitzero" doc:"The agent framework that makes its calls. With none, the function is called directly."`
	Description  string          `json:"description"`
	InputSchema  json.RawMessage `json:"input_schema"`
	OutputSchema json.RawMessage `json:"output_schema"`
}

// Lineage says where a revision came from.
type Lineage struct {
	Parent  digest.Digest `json:"parent,omitzero" doc:"The revision that this one changes."`
	Request string        `json:"request,omitzero" doc:"ID of the request that led to it."`
}

// Packages are the libraries that a tool imports.
type Packages struct {
	Wanted []string `json:"wanted" doc:"The requirements as they were declared."`
	Lock   string   `json:"lock" doc:"Every package's exact version and hashes, as the runtime's installer reads them."`
}

// Manifest is everything that an artifact's digest covers.
type Manifest struct {
	Namespace
	Tool    string    `json:"tool"`
	Kind    string    `json:"kind"`
	Source  string    `json:"source"`
	File    string    `json:"file,omitzero" doc:"The name of the source's file, unless that is named after the tool."`
	Modules Modules   `json:"modules,omitzero" doc:"The source files that it imports, by their paths from its folder."`
	Files   DataFiles `json:"files,omitzero" doc:"Its data files, by their paths from its folder."`
	Signature
	Runtime    Runtime       `json:"runtime"`
	Profile    digest.Digest `json:"profile"`
	Packages   Packages      `json:"packages,omitzero"`
	Hosts      []string      `json:"hosts,omitzero" doc:"Those of its profile."`
	Secrets    []string      `json:"secrets,omitzero" doc:"Names of the secrets that it is given."`
	Components []Component   `json:"components,omitzero"`
	Tree       Tree          `json:"tree,omitzero"`
	Policy     Policy        `json:"policy" doc:"The policy in force when it was pushed."`
	Lineage
	Repairs Repair `json:"repairs,omitzero"`
}

// Footprint is about how many bytes of memory the manifest takes.
func (m Manifest) Footprint() int {
	const rest = 2 << 10
	signature := len(m.Description) + len(m.InputSchema) + len(m.OutputSchema)
	return len(m.Source) + m.Modules.Size() + len(m.Files)<<8 + len(m.Packages.Lock) + signature + rest
}

// Artifact is one immutable revision of a tool.
type Artifact struct {
	Digest digest.Digest `json:"digest"`
	Manifest
	Given    []string  `json:"given,omitzero" doc:"Which of description, input_schema and output_schema came with the push, and not from the source."`
	PushedBy string    `json:"pushed_by"`
	PushedAt time.Time `json:"pushed_at"`

	Options   *PushOptions `json:"options,omitzero" doc:"What its first push gave or inherited, if that was recorded. Its tool's restated may replace them."`
	Inherited Inheritance  `json:"inherited,omitzero" doc:"Only in the answer to a push."`
	Notes     []string     `json:"notes,omitzero" doc:"What the executor has to tell the author. Only in the answer to a push."`
}

// PushOptions are what a push gives beside its source, and the next revision inherits.
type PushOptions struct {
	Function string   `json:"function,omitzero"`
	Profile  string   `json:"profile,omitzero"`
	Hosts    []string `json:"hosts,omitzero"`
	Packages []string `json:"packages,omitzero"`
	Secrets  []string `json:"secrets,omitzero"`
}

// RevisionOptions are the options that one revision was published with, or else first pushed with.
type RevisionOptions struct {
	Artifact digest.Digest `json:"artifact_digest"`
	PushOptions
}

// Flags spells the options as the command takes them. It is empty if there are none.
func (o PushOptions) Flags() string {
	var words []string
	add := func(flag string, values ...string) {
		for _, value := range values {
			if strings.ContainsAny(value, ` <>!~*;()[]"'`) {
				value = strconv.Quote(value)
			}
			if value != "" {
				words = append(words, flag, value)
			}
		}
	}
	add("--profile", o.Profile)
	add("--allow-host", o.Hosts...)
	add("--secret", o.Secrets...)
	add("--with", o.Packages...)
	if o.Function == CommandFunction {
		words = append(words, "--command")
	} else {
		add("--function", o.Function)
	}
	return strings.Join(words, " ")
}

// Inheritance is what a revision took from an earlier one.
type Inheritance struct {
	From digest.Digest `json:"from" doc:"The earlier artifact."`
	PushOptions
	Dropped PushOptions `json:"dropped,omitzero" doc:"The earlier options that were not kept, since the source states their key."`
}

// Restatement has the options of an artifact that several pushes gave. One that is left out was not recorded.
type Restatement struct {
	Artifact  digest.Digest `json:"artifact_digest"`
	Pushed    *PushOptions  `json:"pushed,omitzero" doc:"Those of its last push."`
	Evaluated *PushOptions  `json:"evaluated,omitzero" doc:"What pushed was at the last request to evaluate it."`
	Published *PushOptions  `json:"published,omitzero" doc:"What evaluated was at its last publish. These are inherited."`
}

// PushRequest proposes a revision. What it leaves out or empty comes from the source. Where
// that is silent too, the function, profile, hosts, packages and secrets are inherited: they
// are what was given to the current release in the same way.
type PushRequest struct {
	Kind         string                   `json:"kind,omitzero" enum:"tool,procedure" doc:"A procedure has only a source, a description and a lineage."`
	Source       string                   `json:"source"`
	File         string                   `json:"file,omitzero" doc:"The name of the source's file, unless that is named after the tool."`
	Modules      Modules                  `json:"modules,omitzero" doc:"The source files that it imports, by their paths from its folder."`
	Files        DataFiles                `json:"files,omitzero" doc:"Uploaded data files, by their paths from its folder. If the source declares files and none is given, they are the current release's."`
	Function     string                   `json:"function,omitzero" doc:"A function's name, or its framework's name for it. __main__ runs the source as a command."`
	Description  string                   `json:"description,omitzero"`
	InputSchema  json.RawMessage          `json:"input_schema,omitzero"`
	OutputSchema json.RawMessage          `json:"output_schema,omitzero"`
	Profile      string                   `json:"profile,omitzero" doc:"A profile's name."`
	Hosts        []string                 `json:"hosts,omitzero" doc:"Added to the profile's."`
	Packages     []string                 `json:"packages,omitzero" doc:"Requirements, beside those that the source declares."`
	Secrets      []string                 `json:"secrets,omitzero" doc:"Likewise, names of secrets."`
	NoInherit    bool                     `json:"no_inherit,omitzero" doc:"Inherit nothing from the current release."`
	Grant        bool                     `json:"grant,omitzero" doc:"Grant the tool the profile, hosts and secrets that this request names. Needs policy_admin."`
	Bindings     map[string]SecretBinding `json:"bindings,omitzero" doc:"With grant, as in a grant."`
	GrantCalls   bool                     `json:"grant_calls,omitzero" doc:"With grant, also the children that the source declares."`
	Draft        bool                     `json:"draft,omitzero" doc:"The revision is only to be tried. It displaces no other push as the tool's latest, and adds no tool to the list."`
	Promote      Promotion                `json:"promote,omitzero" doc:"Take the whole revision from another scope. Every other field must then be empty."`
	Lineage
}

// Promotion names a revision of the same tool in another scope. The caller needs read there.
type Promotion struct {
	Scope    string        `json:"scope"`
	Artifact digest.Digest `json:"artifact_digest"`
}
