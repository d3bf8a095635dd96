package bwrap

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/executor/sandbox"
)

// An instance of a program that Waits has its command running before its job is known. So the job's
// header goes to the supervisor, and the filter of a graded job is part of the template's kind.

const (
	// readyDescriptor is where the command says that it is waiting.
	readyDescriptor = "4"
	// spareDelay keeps the start of the next command from slowing a short job, and the commits that follow it.
	spareDelay = 15 * time.Millisecond
	// packetBytes fits the control socket's buffer.
	packetBytes = 32 << 10
)

func withReadyVariable(environment map[string]string) map[string]string {
	variables := map[string]string{sandbox.ReadyVariable: readyDescriptor}
	maps.Copy(variables, environment)
	return variables
}

// sendHeader has the supervisor write a job's sources. It fails if the command was killed while it waited.
func (in *instance) sendHeader(job sandbox.Job) error {
	_ = in.control.SetDeadline(time.Now().Add(startTimeout))
	defer in.control.SetDeadline(time.Time{}) //nolint:errcheck // it fails only once closed
	text := header(job)
	packets := slices.AppendSeq([][]byte{text[:lengthDigits]}, slices.Chunk(text[lengthDigits:], packetBytes))
	for _, packet := range packets {
		if _, err := in.control.Write(packet); err != nil {
			return err
		}
	}
	if length, _ := in.control.Read(make([]byte, 1)); length == 0 {
		return errors.New("its command was killed while it waited")
	}
	return nil
}
