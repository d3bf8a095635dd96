package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/storage/secretfile"
)

// disk is a folder of JSON files, which are private since they show hidden requirements.
type disk string

// save is atomic, and durable on return.
func (d disk) save(name string, value any) error {
	content, err := strictjson.Marshal(value)
	if err != nil {
		return err
	}
	return secretfile.Write(filepath.Join(string(d), name), content)
}

// load leaves into as it is if there is no such file.
func (d disk) load(name string, into any) error {
	content, err := os.ReadFile(filepath.Join(string(d), name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return strictjson.Unmarshal(content, into)
}

// list is in order of name.
func (d disk) list(folder string) ([]string, error) {
	return fs.Glob(os.DirFS(string(d)), folder+"/*.json")
}
