package worker

import (
	"bytes"
	"io"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// A harness reports progress with one write among its logs: the marker, a contracts.Progress, and a newline.
// A pipe keeps a write of up to maxRecordBytes together.
const (
	progressMarker = "\x00qilbee-progress "
	maxRecordBytes = 4096
)

// splitLogs reads a harness's logs to their end, and takes the records of progress out of them.
func splitLogs(stream io.Reader, log func([]byte), progress func(contracts.Progress)) {
	// Most calls print little or nothing, so the buffer grows only once it has been filled.
	const mostBytes = 64 << 10
	buffer := make([]byte, 0, 512)
	var text []byte
	var records [][]byte
	for {
		n, err := stream.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
		var rest []byte
		text, records, rest = cutRecords(buffer, text[:0], records[:0])
		if err != nil {
			text = append(text, rest...)
		}
		if len(text) > 0 {
			log(text)
		}
		if last, found := lastProgress(records); found && progress != nil {
			progress(last)
		}
		if err != nil {
			return
		}
		if len(buffer) == cap(buffer) && cap(buffer) < mostBytes {
			buffer = make([]byte, 0, mostBytes)
		}
		buffer = append(buffer[:0], rest...)
	}
}

// cutRecords appends the parts of data to text and to records. The rest may be the start of a record.
func cutRecords(data, text []byte, records [][]byte) (_ []byte, _ [][]byte, rest []byte) {
	marker := []byte(progressMarker)
	for {
		at := bytes.Index(data, marker)
		if at < 0 {
			if at = bytes.LastIndexByte(data, marker[0]); at < 0 || !bytes.HasPrefix(marker, data[at:]) {
				at = len(data)
			}
			return append(text, data[:at]...), records, data[at:]
		}
		text, data = append(text, data[:at]...), data[at:]
		switch end := bytes.IndexByte(data[:min(len(data), maxRecordBytes)], '\n'); {
		case end >= 0:
			records, data = append(records, data[len(marker):end]), data[end+1:]
		case len(data) < maxRecordBytes:
			return text, records, data
		default: // too long to be a record
			text, data = append(text, marker...), data[len(marker):]
		}
	}
}

// lastProgress decodes no more than it must, since each record replaces the one before.
func lastProgress(records [][]byte) (_ contracts.Progress, found bool) {
	for _, record := range slices.Backward(records) {
		var progress contracts.Progress
		if strictjson.Unmarshal(record, &progress) == nil {
			return progress, true
		}
	}
	return contracts.Progress{}, false
}
