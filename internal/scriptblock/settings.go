package scriptblock

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/qilbee-tools/platform/contracts"
)

// Settings are all that a source's script block declares. The platform reads
// the profile and the hosts, since they decide which executor sees the source.
type Settings struct {
	Metadata
	Profile string
	Hosts   []string
	// Files are the patterns of its data files, which only a client can match.
	Files []string
	// Command is whether the source is a command-line program, which a push says with contracts.CommandFunction.
	Command bool
	// StatesHosts and StatesSecrets tell an empty list from an absent key.
	StatesHosts, StatesSecrets bool
	// ExecutorSource is the source to describe: the same lines, with the platform's settings blanked.
	ExecutorSource string
	// Misplaced refuses a setting outside [tool.qilbee]. A stored source may have one, so it is for new pushes.
	Misplaced error
}

// settingDepth counts the parts of a path like tool.qilbee.hosts.
const settingDepth = 3

var (
	settingKeys  = []string{"profile", "hosts", "secrets", "calls", "files", "command"}
	platformKeys = []string{"profile", "hosts", "files", "command"}
	// nextComma matches up to the comma that follows a member of an inline table.
	nextComma = regexp.MustCompile(`^(?:\s|#.*\n)*,`)
)

// ParseSettings is ParseMetadata for the platform. The source's lines must end in "\n".
func (s Syntax) ParseSettings(source string) (Settings, error) {
	b, document, err := s.decodeBlock(source)
	if err != nil {
		return Settings{}, err
	}
	r := reader{block: b}
	qilbee := r.table(r.table(document, "tool"), "qilbee")
	settings := r.settings(qilbee)
	if r.err != nil {
		return Settings{}, r.err
	}
	settings.Misplaced, settings.ExecutorSource = misplaced(b, document), source
	if slices.ContainsFunc(platformKeys, func(key string) bool { return qilbee[key] != nil }) {
		text := b.text()
		blankPlatformKeys(text)
		settings.ExecutorSource = s.replaceBlock(source, b, string(text))
	}
	settings.Metadata, err = s.ParseMetadata(settings.ExecutorSource)
	return settings, err
}

func (r *reader) settings(qilbee map[string]any) Settings {
	for _, key := range slices.Sorted(maps.Keys(qilbee)) {
		if !slices.Contains(settingKeys, key) {
			r.fail(key, "[tool.qilbee] has no setting %.60q: it takes profile, hosts, secrets, calls, files "+
				"and command, and dependencies go above it", key)
		}
	}
	settings := Settings{
		Profile:       r.text(qilbee, "profile"),
		Files:         r.list(qilbee, "files"),
		StatesHosts:   qilbee["hosts"] != nil,
		StatesSecrets: qilbee["secrets"] != nil,
	}
	if err := contracts.CheckName("profile", settings.Profile); err != nil && qilbee["profile"] != nil {
		r.fail("profile", "%v", err)
	}
	command, isBoolean := qilbee["command"].(bool)
	if !isBoolean && qilbee["command"] != nil {
		r.fail("command", "command must be true or false")
	}
	settings.Command = command
	var err error
	if settings.Hosts, err = contracts.CleanHosts(r.list(qilbee, "hosts")); err != nil {
		r.fail("hosts", "%v", err)
	}
	return settings
}

// blankPlatformKeys overwrites the platform's settings in valid TOML with spaces, and keeps its line ends.
func blankPlatformKeys(text []byte) {
	var parser unstable.Parser
	parser.Reset(bytes.Clone(text))
	var table []string
	for parser.NextExpression() {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			blankWithin(text, table, node)
		} else {
			table = keyPath(nil, node)
		}
	}
}

// blankWithin blanks a pair that is one of the platform's settings, or else looks into its inline table.
func blankWithin(text []byte, table []string, pair *unstable.Node) {
	path := keyPath(table, pair)
	if len(path) == settingDepth && path[0] == "tool" && path[1] == "qilbee" && slices.Contains(platformKeys, path[2]) {
		start, end := int(pair.Raw.Offset), int(pair.Raw.Offset+pair.Raw.Length)
		end += len(nextComma.Find(text[end:]))
		for i := start; i < end; i++ {
			if text[i] != '\n' {
				text[i] = ' '
			}
		}
	} else if pair.Value().Kind == unstable.InlineTable {
		for members := pair.Value().Children(); members.Next(); {
			blankWithin(text, path, members.Node())
		}
	}
}

// keyPath stops one part past the length of a setting's, since it is copied for each key of a table.
func keyPath(table []string, node *unstable.Node) []string {
	path := slices.Clone(table)
	for parts := node.Key(); len(path) <= settingDepth && parts.Next(); {
		path = append(path, string(parts.Node().Data))
	}
	return path
}

// replaceBlock gives a source's block other content, of as many lines.
func (s Syntax) replaceBlock(source string, b block, content string) string {
	lines := strings.Split(source, "\n")
	for i, line := range strings.Split(content, "\n") {
		lines[b.opening+i] = s.Comment + " " + line
	}
	return strings.Join(lines, "\n")
}
