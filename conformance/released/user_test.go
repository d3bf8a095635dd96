package released_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/gateway/client"
)

// A user has one build of qilbee, a key, and a folder of files.
type user struct {
	t      *testing.T
	bin    programs.Bin
	server client.Config
	folder string
	stdin  string
}

// newUser has the files of testdata/files.txtar, with $SHOP replaced.
func newUser(t *testing.T, bin programs.Bin, server client.Config, shop *shop) user {
	u := user{t: t, bin: bin, server: server, folder: t.TempDir()}
	for _, file := range must(txtar.ParseFile("testdata/files.txtar")).Files {
		u.save(file.Name, bytes.ReplaceAll(file.Data, []byte("$SHOP"), []byte(shop.host)))
	}
	return u
}

func (u user) save(name string, content []byte) {
	check(u.t, os.WriteFile(filepath.Join(u.folder, name), content, 0o600))
}

func (u user) using(bin programs.Bin) user {
	u.bin = bin
	return u
}

func (u user) as(token string) user {
	u.server.Token = token
	return u
}

func (u user) typing(stdin string) user {
	u.stdin = stdin
	return u
}

// A reply is the JSON that a request got, with its exit status or HTTP status.
type reply struct {
	request string
	status  int
	body    []byte
	stderr  []byte
}

// try runs qilbee with --json. The line is split at spaces, and a word that names one of the user's files is its path.
func (u user) try(line string) reply {
	u.t.Helper()
	args := strings.Fields(line)
	for i, arg := range args {
		if _, err := os.Stat(filepath.Join(u.folder, arg)); err == nil {
			args[i] = filepath.Join(u.folder, arg)
		}
	}
	result, err := u.bin.Qilbee(u.t.Context(), u.server, []byte(u.stdin), append(args, "--json")...)
	check(u.t, err)
	return reply{"qilbee " + line, result.Status, result.Stdout, result.Stderr}
}

// exits runs a command that must end with a status.
func (u user) exits(status int, line string) reply {
	u.t.Helper()
	r := u.try(line)
	if r.status != status {
		u.t.Fatalf("want status %d from %s", status, r)
	}
	return r
}

func (u user) run(line string) reply {
	u.t.Helper()
	return u.exits(0, line)
}

// refused runs a command that the server must refuse with a code.
func (u user) refused(code, line string) {
	u.t.Helper()
	if r := u.try(line); r.status != 2 || r.get("error.code") != code {
		u.t.Errorf("want %s from %s", code, r)
	}
}

// send makes an HTTP request in the default scope.
func (u user) send(method, path, body string) reply {
	u.t.Helper()
	url := u.server.URL + "/v1/scopes/default/" + path
	request := must(http.NewRequestWithContext(u.t.Context(), method, url, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+u.server.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	check(u.t, err)
	defer response.Body.Close()
	return reply{request: method + " " + path, status: response.StatusCode, body: must(io.ReadAll(response.Body))}
}

func (r reply) String() string {
	return fmt.Sprintf("%s, which gave %d:\n%.2000s%s", r.request, r.status, r.body, r.stderr)
}

func (r reply) value() (value any) {
	decoder := json.NewDecoder(bytes.NewReader(r.body))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return string(r.body)
	}
	return value
}

// at returns the value at a path such as "error.code", or nil.
func (r reply) at(path string) any {
	value := r.value()
	for name := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		value = object[name]
	}
	return value
}

// get returns the value at a path: a string as it is, and anything else as JSON.
func (r reply) get(path string) string {
	if text, ok := r.at(path).(string); ok {
		return text
	}
	return string(must(json.Marshal(r.at(path))))
}

func (r reply) items() (items []reply) {
	list, _ := r.at("items").([]any)
	for _, item := range list {
		items = append(items, reply{request: r.request, body: must(json.Marshal(item))})
	}
	return items
}

// changes lists where a JSON value departs from an earlier one. A field that was added is no change.
func changes(path string, before, after any) (found []string) {
	switch before := before.(type) {
	case map[string]any:
		if after, ok := after.(map[string]any); ok {
			for name, value := range before {
				found = append(found, changes(path+"."+name, value, after[name])...)
			}
			return found
		}
	case []any:
		if after, ok := after.([]any); ok && len(after) == len(before) {
			for i, value := range before {
				found = append(found, changes(fmt.Sprintf("%s[%d]", path, i), value, after[i])...)
			}
			return found
		}
	default:
		if before == after {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %v, and is %v", path, before, after)}
}
