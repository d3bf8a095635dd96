package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// inlineBytes is the default limit on an input.
const inlineBytes = 1 << 20

// largeInlineCalls bounds the memory that a batch takes for inputs over inlineBytes.
const largeInlineCalls = 4

const filesFromHelp = `an input names a file as {"$file": PATH} only with --files-from FOLDER`

var errNotInline = errors.New("the files are too large to be sent inline")

// inlineFile is the form of a file that is part of an input.
type inlineFile struct {
	Name    string `json:"name"`
	Content []byte `json:"base64"`
}

// inline puts the command's own files into an input. It fails with errNotInline if that is then over a limit.
func (l *localFiles) inline(ctx context.Context, input []byte, limit int) ([]byte, error) {
	room := int64(limit)
	inlined, err := casefile.ReplaceFiles(input, func(file contracts.File) (any, error) {
		local := l.given[file]
		if local == nil {
			return nil, nil //nolint:nilnil // it stays
		}
		if room -= file.Size * 4 / 3; room < 0 {
			return nil, errNotInline
		}
		content := bytes.NewBuffer(make([]byte, 0, file.Size))
		err := local.writeTo(ctx, content)
		return inlineFile{file.Name, content.Bytes()}, err
	})
	if err == nil && len(inlined) > limit {
		return nil, errNotInline
	}
	return inlined, err
}

// callSender sends one form of a call's input.
type callSender func(input []byte) (contracts.Receipt, error)

// callWithFiles sends an input with its files inline, if it then fits a limit, and otherwise with their objects.
func (a *app) callWithFiles(ctx context.Context, input []byte, limit int, send callSender) (contracts.Receipt, error) {
	named := contracts.FindFiles(input)
	if !slices.ContainsFunc(named, func(file contracts.File) bool { return a.files.given[file] != nil }) {
		return send(input)
	}
	switch inlined, err := a.files.inline(ctx, input, limit); {
	case err == nil:
		receipt, err := send(inlined)
		if !contracts.IsAny(err, contracts.LimitExceeded, contracts.IdempotencyConflict) {
			return receipt, err
		}
	case !errors.Is(err, errNotInline):
		return contracts.Receipt{}, err
	}
	receipt, refusal := sendWithFiles(ctx, a, named, func() (contracts.Receipt, error) { return send(input) })
	// An older tool or executor takes no objects, and nor does an ID that was first used inline.
	if !contracts.IsAny(refusal, contracts.InvalidInput, contracts.IdempotencyConflict, contracts.NoExecutor) {
		return receipt, refusal
	}
	if sizeOf(named) > inlineBytes {
		a.largeInline <- struct{}{}
		defer func() { <-a.largeInline }()
	}
	inlined, err := a.files.inline(ctx, input, contracts.MaxPayloadBytes)
	if errors.Is(err, errNotInline) {
		return receipt, adviseOnOlderTool(refusal, refusal, input)
	}
	if err == nil {
		receipt, err = send(inlined)
	}
	if errors.Is(err, contracts.LimitExceeded) {
		return receipt, adviseOnOlderTool(refusal, err, input)
	}
	return receipt, err
}

// olderToolError is the refusal of a file that is too large to go inline, by a schema that takes no object for it.
type olderToolError struct {
	error
	argument string
}

func (e olderToolError) Unwrap() error { return e.error }

// adviseOnOlderTool chooses between the refusals of both forms. If the first is not about a file, it is the true one.
func adviseOnOlderTool(ofObjects, ofInline error, input []byte) error {
	argument := blamedFileArgument(ofObjects, input)
	if argument == "" || adviceOnShape(ofObjects, argument) != "" {
		return ofObjects
	}
	return olderToolError{fmt.Errorf("%w\nthe tool's schema takes no uploaded file as %s. If the tool was shipped "+
		"before servers stored files, ship it again on a current runtime", ofInline, argument), argument}
}

// blamedFileArgument returns the argument with a file that a schema has refused, if one is.
func blamedFileArgument(err error, input []byte) string {
	if older, ok := errors.AsType[olderToolError](err); ok {
		return older.argument
	}
	var arguments map[string]json.RawMessage
	if !errors.Is(err, contracts.InvalidInput) || strictjson.Unmarshal(input, &arguments) != nil {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		isBlamed := strings.Contains(err.Error(), "at /"+name+":") || strings.Contains(err.Error(), "at /"+name+"/")
		if isBlamed && len(contracts.FindFiles(arguments[name])) > 0 {
			return name
		}
	}
	return ""
}

func hasReference(input []byte) bool { return bytes.Contains(input, []byte(`"$file"`)) }
