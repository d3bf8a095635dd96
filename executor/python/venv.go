package python

import (
	"path/filepath"

	"github.com/qilbee-tools/platform/executor/sandbox"
)

// A tool runs in a virtual environment. So an interpreter that it starts, with whatever
// environment, has the tool's packages and modules, and none that the machine has installed.
const (
	venvDir    = "/venv"
	venvPython = venvDir + "/bin/python3"
)

// venvFiles has the virtual environment's files, by their paths in a sandbox.
func (i interpreter) venvFiles() map[string][]byte {
	const startUp = sandbox.ModulesDir + `
import os; "SSL_CERT_FILE" in os.environ and __import__("qilbee_certifi")
import qilbee_modules; qilbee_modules.start_child("` + packagesPath + `")
`
	config := "home = " + filepath.Dir(i.Executable) + "\ninclude-system-site-packages = false\n"
	sitePackages := venvDir + "/lib/" + filepath.Base(i.Stdlib) + "/site-packages"
	return map[string][]byte{venvDir + "/pyvenv.cfg": []byte(config), sitePackages + "/qilbee.pth": []byte(startUp)}
}

func (i interpreter) venvLinks() map[string]string {
	return map[string]string{venvPython: i.Executable, venvDir + "/bin/python": i.Executable}
}
