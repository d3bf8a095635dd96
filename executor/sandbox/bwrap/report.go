package bwrap

import (
	"encoding/binary"
	"time"
)

// report is the supervisor's last message.
type report struct {
	// Status is nil if the supervisor stopped the job.
	Status           *int
	Wall, CPU, Delay time.Duration
	PeakBytes        int64
	Killed           bool
}

// wireReport is a report as qilbee_watch.py packs it. Its times are in seconds.
type wireReport struct {
	Exited, Killed   bool
	Status           int32
	Wall, CPU, Delay float64
	PeakBytes        int64
}

func (in *instance) readReport() (report, error) {
	var sent wireReport
	if err := binary.Read(in.control, binary.NativeEndian, &sent); err != nil {
		return report{}, err
	}
	duration := func(seconds float64) time.Duration { return time.Duration(max(0, seconds) * float64(time.Second)) }
	last := report{
		Wall: duration(sent.Wall), CPU: duration(sent.CPU), Delay: duration(sent.Delay),
		PeakBytes: sent.PeakBytes, Killed: sent.Killed,
	}
	if sent.Exited {
		last.Status = new(int(sent.Status))
	}
	return last, nil
}
