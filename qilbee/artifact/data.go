package artifact

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/qilbee-tools/platform/contracts"
)

// checkData refuses data files that are past a limit, or that could not lie in a tool's folder.
func checkData(data contracts.DataFiles) error {
	if err := contracts.CheckFiles("the tool", data.List(), contracts.MaxDataBytes); err != nil {
		return err
	}
	for _, name := range data.Paths() {
		if file := data[name]; !file.Digest.Valid() || file.Size < 0 {
			return contracts.InvalidRequest.Errorf("the data file %.120q needs a size and a digest", name)
		}
		if !isDataPath(name) {
			const rule = "must be a path inside the tool's folder, like data/rates.csv, " +
				`with no control character, no \, and no name that starts with a dot`
			return contracts.InvalidRequest.Errorf("the data file %.120q %s", name, rule)
		}
	}
	return nil
}

// isDataPath leaves hidden names to the harness. They are also where secrets are kept, as in .env.
func isDataPath(name string) bool {
	isHidden := func(part string) bool { return strings.HasPrefix(part, ".") }
	isUnsafe := func(r rune) bool { return r == '\\' || unicode.IsControl(r) }
	return fs.ValidPath(name) && !strings.ContainsFunc(name, isUnsafe) &&
		!slices.ContainsFunc(strings.Split(name, "/"), isHidden)
}

// CheckDataPaths refuses a data file that would take the place of the source, of a module, or of a folder.
func CheckDataPaths(tool string, push contracts.PushRequest) error {
	taken := Files(contracts.Manifest{Tool: tool, File: push.File, Modules: push.Modules})
	for _, name := range push.Files.Paths() {
		if _, isCode := taken[name]; isCode {
			return contracts.InvalidRequest.Errorf("%s is given both as code and as a data file", name)
		}
		taken[name] = ""
	}
	for name := range taken {
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			if _, isFile := taken[folder]; isFile {
				return contracts.InvalidRequest.Errorf("%s is given both as a file and as a folder", folder)
			}
		}
	}
	return nil
}
