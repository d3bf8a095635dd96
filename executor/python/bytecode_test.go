package python_test

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

func TestALargeToolIsCompiledOnceAndBehavesAlike(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	const source = `import sys
compiled = []
sys.addaudithook(lambda event, args: event == "compile" and compiled.append(args[1]))
from lib import text
def run(n: int):
    if n == 2: __import__("bro" + "ken")
    return text.share(n), compiled
`
	for padding, compiled := range map[string]string{"": `["/tool/lib/text.py"]`, strings.Repeat("#\n", 1<<10): `[]`} {
		for _, whole := range []string{"6", "7"} {
			modules := contracts.Modules{"lib/text.py": "def share(n): return " + whole + " // n\n" + padding}
			tool := r.pushAs(executor.DescribeRequest{Source: source, Modules: modules})
			tool.artifact.Modules["broken.py"] = "def"
			r.expectOutput(tool.call(`{"n": 1}`), "["+whole+","+compiled+"]")
			r.expectFailure(tool.call(`{"n": 2}`), contracts.FailException, "SyntaxError")
			failure := tool.call(`{"n": 0}`).Result.Error
			if failure == nil || !strings.Contains(failure.Traceback, `File "lib/text.py", line 1, in share`) {
				t.Errorf("the failure is %+v", failure)
			}
		}
	}
}
