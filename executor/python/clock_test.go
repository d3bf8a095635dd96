package python_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/worker"
)

var leapDay = time.Date(2024, 2, 29, 23, 30, 0, 250e6, time.UTC)

// callWith completes a call of the tool that has no arguments.
func (p pushed) callWith(call executor.Call) executor.Execution {
	p.Helper()
	call.Artifact, call.Profile, call.Input = p.artifact, p.profile, []byte(`{}`)
	e, err := p.python.Call(p.Context(), call)
	if err != nil {
		p.Fatal(err)
	}
	return e
}

func TestAFixedClock(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	r.profile.TimeZone = "Asia/Tokyo"
	tool := r.push(`import asyncio, copy, email.utils, logging, pickle, subprocess, time
from datetime import date, datetime, timezone
async def together():
    await asyncio.gather(asyncio.sleep(0.01), asyncio.sleep(0.02))
def run():
    subprocess.run(["sleep", "0.01"], timeout=100)
    assert pickle.loads(pickle.dumps(time.time)) is copy.deepcopy(time.time) is time.time
    assert type(datetime.now()) is datetime and time.gmtime(0).tm_year == 1970
    shown = [time.time(), time.time_ns(), time.gmtime()[:4], time.ctime(), time.asctime(), time.strftime("%d %H"),
        datetime.now(), datetime.now(tz=timezone.utc), datetime.utcnow(), datetime.today(), date.today(),
        email.utils.formatdate(), logging.Formatter("%(asctime)s").format(logging.makeLogRecord({}))]
    start, real, polls = time.time_ns(), time.monotonic(), 0
    while time.time_ns() < start + 30_000_000:
        time.sleep(0.01)
        polls += 1
    asyncio.run(together())
    return shown + [polls, time.time_ns() - start, time.monotonic() - real >= 0.04]
`)
	const want = `[1709249400.25,1709249400250000000,[2024,2,29,23],"Fri Mar  1 08:30:00 2024",` +
		`"Fri Mar  1 08:30:00 2024","01 08","2024-03-01T08:30:00.250000","2024-02-29T23:30:00.250000+00:00",` +
		`"2024-02-29T23:30:00.250000","2024-03-01T08:30:00.250000","2024-03-01","Thu, 29 Feb 2024 23:30:00 -0000",` +
		`"2024-03-01 08:30:00,250",3,50000000,true]`
	r.expectOutput(tool.callWith(executor.Call{Now: leapDay}), want)

	plain := r.push(function(`return time.time() > 1709249401, "qilbee_clock" in sys.modules`))
	r.expectOutput(plain.callWith(executor.Call{Now: time.Unix(0, 0)}), `[false,true]`)
	r.expectOutput(plain.callWith(executor.Call{}), `[true,false]`)

	r.python = &worker.Sandboxed{
		Language:  r.python.Language,
		Isolation: struct{ sandbox.Isolation }{r.python.Isolation},
	}
	r.expectOutput(tool.callWith(executor.Call{Now: leapDay}), want)
}

func TestPackagesSeeAFixedClock(t *testing.T) {
	r := withPyPI(t)
	tool := r.push(`import pandas, pydantic, time
from datetime import datetime
class Stamped(pydantic.BaseModel):
    at: datetime = pydantic.Field(default_factory=datetime.now)
    seconds: float = pydantic.Field(default_factory=time.time)
def run():
    stamps = pandas.Timestamp.now(), pandas.Timestamp.today(), pandas.Timestamp("now"), pandas.Timestamp.now("UTC")
    return {stamp.timestamp() for stamp in stamps} | {Stamped().at.timestamp(), Stamped().seconds}
`, "pandas", "pydantic>=2,<3")
	for _, now := range []time.Time{leapDay, leapDay.AddDate(1, 0, 0)} {
		r.expectOutput(tool.callWith(executor.Call{Now: now}), fmt.Sprintf("[%d.25]", now.Unix()))
	}
}

func TestInvocationsShareATemplate(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	// /proc has the environment with which the template started.
	tool := r.push(function(`import qilbee
return qilbee.invocation_id(), b"INVOCATION" in open("/proc/self/environ", "rb").read()`))
	for _, id := range []string{"first", "second"} {
		call := executor.Call{Environment: map[string]string{executor.InvocationIDVariable: id}}
		r.expectOutput(tool.callWith(call), `["`+id+`",false]`)
	}
	r.expectFailure(tool.callWith(executor.Call{}), contracts.FailException, "no invocation ID")
}
