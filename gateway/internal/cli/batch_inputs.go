package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// batchInputs are checked, and kept in a temporary file with one on each line. So a pipe can be
// read twice, a file can be edited meanwhile, and a batch can be larger than memory.
type batchInputs struct {
	file  *os.File
	total int
}

// readBatch checks every line of a file, and gives each input its files.
func (a *app) readBatch(ctx context.Context, path string, call callFlags) (inputs batchInputs, err error) {
	text, err := a.openText(path)
	if err != nil {
		return inputs, err
	}
	defer text.Close()
	if inputs.file, err = createTemporary(); err != nil {
		return inputs, err
	}
	a.files.temporary = append(a.files.temporary, inputs.file)
	kept, lines := bufio.NewWriter(inputs.file), bufio.NewScanner(text)
	lines.Buffer(nil, contracts.MaxPayloadBytes+len("\r\n"))
	number := 1
	for ; lines.Scan() && ctx.Err() == nil; number++ {
		line := bytes.Trim(lines.Bytes(), jsonSpace)
		if len(line) == 0 {
			continue
		}
		if err = checkBatchLine(line); err == nil {
			line, err = a.files.completeInput(line, call.folder, call.arguments)
		}
		if err != nil {
			return inputs, contracts.Wrap(err, fmt.Sprintf("%s: line %d", path, number))
		}
		if call.folder == "" && inputs.total == 0 && hasReference(line) {
			a.note("hint: " + filesFromHelp)
		}
		_, _ = kept.Write(line) // Flush reports it
		_ = kept.WriteByte('\n')
		inputs.total++
	}
	switch err := lines.Err(); {
	case ctx.Err() != nil:
		return inputs, errors.New("the command was interrupted before it sent anything")
	case errors.Is(err, bufio.ErrTooLong):
		return inputs, contracts.LimitExceeded.Errorf("%s: line %d is over the limit of %s",
			path, number, contracts.FormatBytes(contracts.MaxPayloadBytes))
	case err != nil:
		return inputs, contracts.Wrap(err, path)
	}
	return inputs, kept.Flush()
}

func checkBatchLine(line []byte) error {
	switch {
	case !utf8.Valid(line):
		return errors.New("it is not UTF-8: save the file as UTF-8")
	case line[0] != '{':
		return contracts.InvalidInput.Errorf(`each line must be one JSON object of arguments, like {"name": "value"}`)
	}
	return strictjson.Check("the input", line)
}

// reader gives the inputs from the first, each with its line end.
func (b batchInputs) reader() *bufio.Reader {
	return bufio.NewReader(io.NewSectionReader(b.file, 0, 1<<62))
}
