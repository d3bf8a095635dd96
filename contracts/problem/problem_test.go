package problem_test

import (
	"net/http/httptest"
	"os"
	"regexp"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
)

func TestEveryCodeIsRecognized(t *testing.T) {
	source, err := os.ReadFile("../errors.go")
	declared := regexp.MustCompile(`Code = "(\w+)"`).FindAllSubmatch(source, -1)
	if err != nil || len(declared) == 0 {
		t.Fatalf("found no codes: %v", err)
	}
	for _, match := range declared {
		code, reply := contracts.Code(match[1]), httptest.NewRecorder()
		problem.From(code.Errorf("refused")).ServeHTTP(reply, nil)
		if refusal, ok := problem.Recognize(reply.Code, reply.Header(), reply.Body.Bytes()); !ok ||
			refusal.Code != code {
			t.Errorf("%s came back as %v", code, refusal)
		}
	}
}
