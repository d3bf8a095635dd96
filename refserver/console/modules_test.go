package console_test

import (
	"net/http"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestModulesCanBeReadAndCompared(t *testing.T) {
	r := start(t)
	push := func(module string) string {
		request := contracts.PushRequest{
			Source: "import lib.words\ndef greet(): pass\n", Modules: contracts.Modules{"lib/words.py": module},
		}
		return must(r.Client.Push(r.Context(), "greet", request)).Digest.Short()
	}
	first, second := push("# <b>hello</b>\n"), push("# goodbye\n")
	v := signedIn(t, r.Server, r.key("reader", "default", contracts.CanRead))
	const tool = "/scopes/default/tools/greet"
	v.get(tool+"/source?revision="+first).expect(http.StatusOK, "greet.py", "lib/words.py").lacks("hello")
	v.get(tool+"/source?file=lib/words.py&revision="+first).expect(http.StatusOK, "<b>hello</b>")
	v.get(tool + "/source?file=other.py").expect(http.StatusNotFound)
	v.get(tool+"/compare?from="+first+"&to="+second).expect(http.StatusOK, "lib/words.py", "goodbye").lacks("import")
}

func TestAnArchivedToolSaysHowToBringItBack(t *testing.T) {
	r := start(t)
	shipped := qilbeetest.Ship(t, r.Client, "one", "def one(): return 1", `{"input": {}, "expected": 1}`)
	must(r.Client.Archive(r.Context(), "one"))
	v := signedIn(t, r.Server, r.key("owner", "default", contracts.CanRead, contracts.CanPublish))
	v.get("/scopes/default/tools/one").expect(http.StatusOK, "It was archived", "qilbee archive one --undo")
	v.get("/scopes/default/tools/one/revoke?revision=" + shipped.Artifact.Short()).expect(http.StatusOK)
}
