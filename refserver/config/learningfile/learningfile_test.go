package learningfile_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/config/learningfile"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/secretfile"
)

const sourceFromEnvironment = `"source_token_env": "WORKFLOW_SOURCE_TOKEN"`

func read(t *testing.T, text string) (learningfile.File, error) {
	path := filepath.Join(t.TempDir(), "learning.json")
	os.WriteFile(path, []byte(text), 0o644)
	return learningfile.Read(path)
}

func edited(from, to string) string { return strings.Replace(learningfile.Template, from, to, 1) }

func setTokens(t *testing.T) {
	for _, role := range []string{"EXECUTOR", "OBSERVER", "SOURCE"} {
		t.Setenv("WORKFLOW_"+role+"_TOKEN", "hunter2-"+role)
	}
}

func TestTheTemplateIsValidAndAllOff(t *testing.T) {
	setTokens(t)
	file, errRead := read(t, learningfile.Template)
	config, errBind := file.Bind(t.Context(), nil)
	if err := errors.Join(errRead, errBind); err != nil {
		t.Fatal(err)
	}
	if s := config.Scopes[0]; config.Automatic || s.Enabled || s.Bootstrap || s.Calibration.Approved ||
		s.Automation != (contracts.Automation{}) {
		t.Errorf("something is on: %+v", config)
	}
}

func TestAFileAsWindowsSavesIt(t *testing.T) {
	plain, _ := read(t, learningfile.Template)
	crlf := strings.ReplaceAll(learningfile.Template, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for _, text := range []string{"\ufeff" + crlf, utf16} {
		if file, err := read(t, text); err != nil || !reflect.DeepEqual(file, plain) {
			t.Errorf("got %+v, %v", file, err)
		}
	}
}

// Bind only reads, so none of these hosts is contacted.
func TestRefusalsGiveTheCauseAndNoToken(t *testing.T) {
	setTokens(t)
	for _, test := range []struct{ from, to, says string }{
		{`"automatic"`, `"automatik"`, `unknown field "automatik"`},
		{`"safety"`, `"safely"`, `unknown field "safely" at "/scopes/0/automation"`},
		{`"control_domain": "audit"`, `"control_domain": "audit", "domain": 1`, `unknown field "domain" at "/scopes/0/registration/observer"`},
		{`"maximum_failure_rate": 0.1,`, ``, `"/scopes/0/registration/maximum_failure_rate" is missing`},
		{`"alpha": 0.05`, `"alpha": 0.05, "alpha": 0.5`, "duplicate"},
		{`"alpha": 0.05`, `"alpha": 0.04`, "the calibration is of other terms"},
		{`"trials": false`, `"trials": true`, "approved"},
		{`_trials": false`, `_trials": true`, "calibration_digest is not that of this calibration"},
		{`"workflow_digest": "sha256:0`, `"workflow_digest": "sha256:1`, "not that of workflow_digest"},
		{`workflow_http_v1`, `other`, "id must be"},
		{`30000`, `30001`, "30 seconds"},
		{`30000`, `-1`, "callback_timeout_ms"},
		{`127.0.0.1:7480`, `host.example`, "must use https"},
		{sourceFromEnvironment, `"source_token": "hunter2"`, `unknown field "source_token"`},
		{sourceFromEnvironment, `"source_token_env": "hunter2"`, "must be a variable's name"},
		{sourceFromEnvironment, `"source_token_env": "HUNTER2"`, "source_token_env names is not set"},
		{sourceFromEnvironment, `"source_token_env": "WORKFLOW_EXECUTOR_TOKEN"`, "the same token"},
		{sourceFromEnvironment, sourceFromEnvironment + `, "source_token_secret": "learning/source"`, "set either"},
		{sourceFromEnvironment, `"source_token_secret": "executors/hunter2"`, "under learning/"},
		{sourceFromEnvironment, `"source_token_secret": "learning/source"`, "there is no secret learning/source"},
	} {
		file, err := read(t, edited(test.from, test.to))
		if err == nil {
			_, err = file.Bind(t.Context(), secretfile.Dir(t.TempDir()))
		}
		if text := fmt.Sprint(err); !strings.Contains(text, test.says) ||
			strings.Contains(strings.ToLower(text), "hunter2") {
			t.Errorf("%s: got %v, want %q", test.to, err, test.says)
		}
	}
}

type sealed struct{ storage.Secrets }

func (sealed) Get(context.Context, string) (string, error) { return "", errors.New("sealed") }

func TestSecretsThatAreAwayDoNotStopAStart(t *testing.T) {
	setTokens(t)
	file, _ := read(t, edited(sourceFromEnvironment, `"source_token_secret": "learning/source"`))
	if config, err := file.Bind(t.Context(), sealed{}); err != nil || len(config.Scopes) != 1 {
		t.Errorf("got %+v, %v", config, err)
	}
}

func TestOneRoundOfCopyingDigestsIsEnough(t *testing.T) {
	text := strings.NewReplacer(
		`"tool_calls": 8`, `"tool_calls": 9`, `_trials": false`, `_trials": true`, `"trials": false`, `"trials": true`,
	).Replace(learningfile.Template)
	stale, _ := read(t, text)
	fields, err := stale.Scopes[0].Digests()
	if err != nil || stale.Scopes[0].Check() == nil {
		t.Fatalf("got %v, or the stale file was accepted", err)
	}
	for _, field := range fields {
		text = strings.ReplaceAll(text, string(field.Has), string(field.Needs))
	}
	if filled, _ := read(t, text); filled.Scopes[0].Check() != nil {
		t.Error(filled.Scopes[0].Check())
	}
}
