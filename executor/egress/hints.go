package egress

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/executor/mask"
)

// hint says why a secret's placeholder was sent as it is.
func (s *secrets) hint(name, format string, args ...any) {
	s.hints.add("the placeholder of " + name + " was not replaced: " + fmt.Sprintf(format, args...))
}

func (s *secrets) ask(flags string, args ...any) string {
	return "an administrator can allow that with: qilbee grant " + s.tool + " " + fmt.Sprintf(flags, args...)
}

// hintPlace is for a header or a parameter, as kind says.
func (s *secrets) hintPlace(name, kind, place string) {
	// The tool chose the place, and someone may paste the command into a shell.
	const plain = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
	if place == "" || len(place) > 64 || strings.Trim(place, plain) != "" {
		place = strings.ToUpper(kind)
	}
	s.hint(name, "its grant does not name the %s %s; %s", kind, place, s.ask("--secret-%s %s=%s", kind, name, place))
}

func (s *secrets) hintRaw(name, where string) {
	s.hint(
		name,
		"it was in %s, where only the tool itself can put the value; %s",
		where,
		s.ask("--raw-secret %s", name),
	)
}

// explainFailure hints at what the proxy could not see, given the hosts to which it passed bytes unread.
func (s *secrets) explainFailure(unread []string) {
	for _, name := range s.raw {
		const hint = "the tool had a placeholder for the raw secret %s, as in every case that is played back; " +
			`if a signature differs, list it under "ignore". Only a case with no http, under --live-eval, gets the value`
		s.hints.add(fmt.Sprintf(hint, name))
	}
	for _, one := range s.bound {
		for _, host := range unread {
			switch {
			case slices.Contains(one.Hosts, host):
				s.hint(one.name, "the connection to %s was not HTTP, so the tool needs the value itself; %s",
					host, s.ask("--raw-secret %s", one.name))
			default:
				const hint = "if the tool sent %s to %s, the host got only a placeholder; %s"
				s.hints.add(fmt.Sprintf(hint, one.name, host, s.ask("--secret %s@%s", one.name, host)))
			}
		}
	}
}

// watchBody leaves a hint if a placeholder goes by.
func (s *secrets) watchBody(body io.ReadCloser, host string) io.ReadCloser {
	watcher := &bodyWatcher{secrets: s, scanner: s.placeholders().NewScanner(), host: host}
	return readCloser{io.TeeReader(body, watcher), body}
}

type bodyWatcher struct {
	secrets *secrets
	scanner *mask.Scanner
	host    string
}

func (w *bodyWatcher) Write(piece []byte) (int, error) {
	if name, found := w.scanner.Scan(piece); found {
		w.secrets.hintRaw(name, "the body of a request to "+w.host)
	}
	return len(piece), nil
}
