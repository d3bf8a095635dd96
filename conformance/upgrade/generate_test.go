package upgrade_test

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/qilbee-tools/platform/storage"
)

var making = flag.String("make", "", "write the fixture of this `name`, such as 0002, in testdata")

func TestMake(t *testing.T) {
	if *making == "" {
		t.Skip("it runs only with -make")
	}
	made, host := fixture(filepath.Join("testdata", *making)), buildBusinessHost(t)
	must(0, os.MkdirAll(string(made), 0o755))
	onEachBackEnd(t, func(t *testing.T, b backEnd) {
		address, dir := b.newAddress(t), t.TempDir()
		store := b.store(t, address)
		// In a test of its own, so that the platform and its executor have stopped before they are copied.
		if !t.Run("populate", func(t *testing.T) { populate(t, store, dir, host) }) {
			return
		}
		wantEveryKind(t, wantWhole(t, store))
		journal := dumpSQLite(t, filepath.Join(dir, journalFile))
		wantNothingLocal(t, append(everyValue(t, store), journal...))
		if !t.Failed() {
			pack(made.database(b), b.dump(t, address))
			pack(made.journal(b), journal)
		}
	})
}

func everyValue(t *testing.T, store storage.Walker) (values []byte) {
	for page := must(store.Walk(t.Context(), storage.Key{})); len(page) > 0; page = must(store.Walk(t.Context(), page[len(page)-1].Key)) {
		for _, record := range page {
			values = append(values, record.Value...)
		}
	}
	return values
}

func wantNothingLocal(t *testing.T, content []byte) {
	for _, local := range []string{os.TempDir() + "/", must(os.UserHomeDir()) + "/", must(filepath.Abs("../..")), "127.0.0.1", "http://"} {
		if at := bytes.Index(content, []byte(local)); at >= 0 {
			t.Errorf("the fixture would tell of this machine: %.200q", content[at:])
		}
	}
}
