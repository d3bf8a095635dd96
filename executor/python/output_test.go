package python_test

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestALongResultIsWrittenAsInOneStep(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	for _, value := range []string{
		`list(range(257))`,
		`[{"é": i} for i in range(512)]`,
		`{"a\"": 1, "b": {"c": {}, "d": [[i] for i in range(600)], "e": []}, "f": [None] * 300}`,
		`{1: {2: {3: {4: list(range(300))}}}, None: range(300)}`,
	} {
		const inOneStep = `import json; return json.dumps(%s, ensure_ascii=False, separators=(",", ":"), default=list)`
		var want string
		if err := json.Unmarshal(r.run(fmt.Sprintf(inOneStep, value)).Result.Output, &want); err != nil {
			t.Fatal(err)
		}
		if got := r.run("return " + value).Result; string(got.Output) != want {
			t.Errorf("%s gave %s, %+v", value, got.Output, got.Error)
		}
	}
}
