package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/internal/plaintext"
)

// plainText escapes what it writes, since sources, logs and outputs are written by others.
type plainText struct{ io.Writer }

func (w plainText) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.Writer, plaintext.Escape(string(p)))
	return len(p), err
}

// verbatim is standard output for content that a file must get unchanged. A terminal still gets plainText.
func (a *app) verbatim() io.Writer {
	if _, is := terminal(a.stdout); is {
		return a.out
	}
	return a.stdout
}

func terminal(stream any) (descriptor int, is bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// print writes a command's result: as JSON, or for a person.
func (a *app) print(document any, human func()) error {
	if !a.json {
		human()
		return nil
	}
	encoded, err := strictjson.Marshal(document)
	if err == nil {
		_, err = a.out.Write(append(encoded, '\n'))
	}
	return err
}

func (a *app) say(format string, args ...any) { fmt.Fprintf(a.out, format+"\n", args...) }

// note writes to standard error, which is for everything that is not the result.
func (a *app) note(format string, args ...any) { fmt.Fprintf(a.err, format+"\n", args...) }

// printList prints a list under a header whose columns are separated by tabs.
func printList[T any](a *app, items iter.Seq2[T, error], header string, columns func(T) []any) error {
	all, err := client.Collect(items)
	if err != nil {
		return err
	}
	return printTable(a, all, header, columns)
}

func printTable[T any](a *app, all []T, header string, columns func(T) []any) error {
	return a.print(contracts.Page[T]{Items: all}, func() {
		// Laid out whole, so that plainText never sees half a character.
		var text strings.Builder
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, header)
		for _, item := range all {
			var cells []string
			for _, cell := range columns(item) {
				cells = append(cells, oneLine(cell))
			}
			fmt.Fprintln(table, strings.Join(cells, "\t"))
		}
		_ = table.Flush()
		fmt.Fprint(a.out, text.String())
	})
}

func oneLine(cell any) string {
	if at, ok := cell.(time.Time); ok {
		cell = at.Local().Format(time.DateTime)
		if at.IsZero() {
			cell = ""
		}
	}
	if text := strings.Join(strings.Fields(fmt.Sprint(cell)), " "); text != "" {
		return text
	}
	return "-"
}

const briefBytes = 400

// brief writes a JSON value on one line, cut short if it is long.
func brief(value json.RawMessage) string { return cutJSON(value, briefBytes) }

func cutJSON(value json.RawMessage, most int) string {
	compact := jsontext.Value(value).Clone()
	_ = compact.Compact()
	if len(compact) > most {
		return fmt.Sprintf("%s... (%d bytes)", strings.ToValidUTF8(string(compact[:most]), ""), len(compact))
	}
	return string(compact)
}

func indent(prefix, text string) string {
	return prefix + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n"+prefix)
}

func join[T ~string](words []T) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(words), "[]"), " ", ",")
}

func commas(items []string) string { return oneLine(strings.Join(items, ", ")) }

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// progressNotes returns a function that notes a line of progress, unless it is the same as the last.
func (a *app) progressNotes() func(line string) {
	last := ""
	return func(line string) {
		if line != last {
			a.note("%s", line)
		}
		last = line
	}
}

func field(name, value string) string { return fmt.Sprintf("%-13s%s", name+":", value) }

func (a *app) sayField(name, format string, args ...any) {
	a.say("%s", field(name, fmt.Sprintf(format, args...)))
}
