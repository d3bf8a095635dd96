// Package learningfile reads the JSON file that binds scopes to business hosts.
// It is the only source of their URLs. docs/reference/business-host.md explains it.
package learningfile

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/learning"
)

// Template is a file to start from, with everything off and nothing approved.
//
//go:embed template.json
var Template string

// File is a whole file. A field is required unless it is omitzero.
type File struct {
	Automatic  bool    `json:"automatic,omitzero"`
	IntervalMS uint32  `json:"interval_ms,omitzero"`
	Scopes     []Scope `json:"scopes"`
}

// Scope is one scope's host, and the terms of its trials.
type Scope struct {
	Tenant      string `json:"tenant"`
	Scope       string `json:"scope"`
	Adapter     string `json:"id"`
	Enabled     bool   `json:"enabled,omitzero"`
	Bootstrap   bool   `json:"bootstrap,omitzero"`
	ObserverKey string `json:"observer_key,omitzero"`

	ExecutorEndpoint    string `json:"executor_endpoint"`
	ExecutorTokenEnv    string `json:"executor_token_env,omitzero"`
	ExecutorTokenSecret string `json:"executor_token_secret,omitzero"`
	ObserverEndpoint    string `json:"observer_endpoint"`
	ObserverTokenEnv    string `json:"observer_token_env,omitzero"`
	ObserverTokenSecret string `json:"observer_token_secret,omitzero"`
	SourceEndpoint      string `json:"source_endpoint"`
	SourceTokenEnv      string `json:"source_token_env,omitzero"`
	SourceTokenSecret   string `json:"source_token_secret,omitzero"`
	CAFile              string `json:"ca_file,omitzero"`
	CallbackTimeoutMS   uint32 `json:"callback_timeout_ms,omitzero"`

	Automation struct {
		Trials  bool `json:"trials,omitzero"`
		Reviews bool `json:"reviews,omitzero"`
		Archive bool `json:"archive,omitzero"`
		Safety  bool `json:"safety,omitzero"`
	} `json:"automation,omitzero"`
	Storage struct {
		MaximumRecords       int   `json:"maximum_records,omitzero"`
		MaximumReservedBytes int64 `json:"maximum_reserved_bytes,omitzero"`
	} `json:"storage,omitzero"`

	SourceID     string        `json:"source_id"`
	SourceDigest digest.Digest `json:"source_digest"`
	// WorkflowDigest is the content_digest of the plans' workflow.
	// The observer's configuration_digest follows from it.
	WorkflowDigest digest.Digest         `json:"workflow_digest,omitzero"`
	Identity       learning.Identity     `json:"identity"`
	Registration   learning.Registration `json:"registration"`
	Calibration    *learning.Calibration `json:"calibration"`
}

// Read checks a file's form, and not yet its values.
func Read(path string) (File, error) {
	var f File
	content, err := os.ReadFile(path)
	if err != nil {
		return f, err
	}
	if err := f.decode(content); err != nil {
		return f, fmt.Errorf("%s: %w", path, err)
	}
	for i, s := range f.Scopes {
		if s.CAFile != "" && !filepath.IsAbs(s.CAFile) {
			f.Scopes[i].CAFile = filepath.Join(filepath.Dir(path), s.CAFile)
		}
	}
	return f, nil
}

func (f *File) decode(content []byte) error {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return err
	}
	if err := strictjson.Check("the file", text); err != nil {
		return err
	}
	if err := learning.Decode(text, f); err != nil {
		return err
	}
	if err := checkObserverFields(text); err != nil {
		return err
	}
	if len(f.Scopes) == 0 {
		return errors.New("scopes is empty")
	}
	return nil
}

// checkObserverFields covers the one object in which the protocol lets an unknown field pass.
// In a file, such a field is a mistake.
func checkObserverFields(text []byte) error {
	var f struct {
		Scopes []struct {
			Registration struct {
				Observer json.RawMessage `json:"observer"`
			} `json:"registration"`
		} `json:"scopes"`
	}
	type strict learning.ObserverControl
	err := strictjson.Unmarshal(text, &f)
	for i, s := range f.Scopes {
		if err := strictjson.UnmarshalRequest(s.Registration.Observer, new(strict)); err != nil {
			return fmt.Errorf(`%w at "/scopes/%d/registration/observer"`, err, i)
		}
	}
	return err
}
