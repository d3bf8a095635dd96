package worker

import (
	"bufio"
	"bytes"
	"io"
	"strconv"

	"github.com/qilbee-tools/platform/executor"
)

// A frame is a file that a harness sends: the line {"file":SIZE}, and then that many bytes.
const framePrefix, frameSuffix = `{"file":`, "}\n"

// readFrames hands the frames at the start of a stream to write, and returns what follows them.
// It reads them all whatever write says, and gives the first of its errors.
func readFrames(stream io.Reader, write executor.FileWriter) (rest io.Reader, err error) {
	buffered := bufio.NewReaderSize(stream, 512)
	for {
		size, isFrame := readFrameLine(buffered)
		if !isFrame {
			return buffered, err
		}
		content := io.LimitReader(buffered, size)
		if write != nil {
			if _, errWrite := write(content, size); err == nil {
				err = errWrite
			}
		}
		_, _ = io.Copy(io.Discard, content)
	}
}

// readFrameLine takes nothing from a stream that does not go on with a frame.
func readFrameLine(stream *bufio.Reader) (size int64, isFrame bool) {
	const longestLine = len(framePrefix) + 19 + len(frameSuffix)
	// After a short frame, this waits for more or for the end. One of them comes before the sender waits for anything.
	start, _ := stream.Peek(longestLine)
	line, _, whole := bytes.Cut(start, []byte(frameSuffix))
	digits, isFrame := bytes.CutPrefix(line, []byte(framePrefix))
	if !whole || !isFrame {
		return 0, false
	}
	length, err := strconv.ParseUint(string(digits), 10, 63)
	if err != nil {
		return 0, false
	}
	_, _ = stream.Discard(len(line) + len(frameSuffix))
	return int64(length), true
}
