package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// readInput makes a call's input from its argument, and from each ARG=PATH of files.
func (a *app) readInput(argument string, files []string) (input []byte, err error) {
	input = []byte(argument)
	if path, isFile := strings.CutPrefix(argument, "@"); isFile || argument == "-" {
		if input, err = a.readText(path, contracts.MaxPayloadBytes); err != nil {
			return nil, err
		}
	}
	if err := strictjson.Check("the input", input); err != nil {
		return nil, err
	}
	for _, file := range files {
		if input, err = attach(input, file); err != nil {
			return nil, contracts.Wrap(err, "--file "+file)
		}
	}
	return input, nil
}

// attach adds a file as the last member of an input, and leaves the other bytes as they are.
func attach(input []byte, file string) ([]byte, error) {
	argument, path, _ := strings.Cut(file, "=")
	if argument == "" || path == "" {
		return nil, errors.New("write it as ARG=PATH, where ARG is the function's argument")
	}
	var given map[string]json.RawMessage
	if !contracts.IsObject(input) || strictjson.Unmarshal(input, &given) != nil {
		return nil, contracts.InvalidInput.Errorf("the input must be an object of keyword arguments")
	}
	if _, clash := given[argument]; clash {
		return nil, contracts.InvalidInput.Errorf("the input already has %q", argument)
	}
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	content, err := readAtMost(source, "the file", contracts.MaxPayloadBytes)
	if err != nil {
		return nil, err
	}
	object, err := strictjson.Marshal(map[string]any{argument: struct {
		Name    string `json:"name"`
		Content []byte `json:"base64"`
	}{strings.ToValidUTF8(filepath.Base(path), "_"), content}})
	if err != nil {
		return nil, err
	}
	member, end := object[1:len(object)-1], bytes.LastIndexByte(input, '}')
	if len(given) > 0 {
		member = append([]byte{','}, member...)
	}
	input = slices.Concat(input[:end], member, input[end:])
	return input, contracts.CheckSize("the input, with the file in base64,", len(input), contracts.MaxPayloadBytes)
}

// adviseOnFiles explains a schema's refusal of an argument that was given as a file.
func adviseOnFiles(err error, files []string) error {
	for _, file := range files {
		argument, _, _ := strings.Cut(file, "=")
		if errors.Is(err, contracts.InvalidInput) && strings.Contains(err.Error(), "at /"+argument+":") {
			return fmt.Errorf("%w\nto take a file, %s", err, language.Default().FileHelp(argument))
		}
	}
	return err
}
