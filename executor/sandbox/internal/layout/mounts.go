package layout

import (
	"fmt"
	"path/filepath"
	"slices"
)

// systemPaths leaves out the rest of /usr, where applications keep their data.
var systemPaths = []string{
	"/usr/bin", "/usr/lib", "/usr/lib64", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives", zonesDir,
}

// Private has the real paths of the folders that no job may see.
type Private []string

// NewPrivate resolves the paths of folders that exist.
func NewPrivate(paths []string) (private Private, err error) {
	for _, path := range paths {
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return nil, err
		}
		private = append(private, path)
	}
	return private, nil
}

// Mount shows this machine's Source at a sandbox's Path, read-only. If IsLink, another
// mount has it already, and Path is a symbolic link to it.
type Mount struct {
	Source, Path string
	IsLink       bool
}

// Mounts shows the system's paths and the extra ones. It refuses to expose a private folder.
func (p Private) Mounts(extra []string) (mounts []Mount, err error) {
	var exposed []string
	for _, path := range slices.Concat(systemPaths, extra) {
		target, err := filepath.EvalSymlinks(path)
		switch {
		case err != nil:
		case !slices.ContainsFunc(exposed, func(parent string) bool { return within(parent, target) }):
			mounts, exposed = append(mounts, Mount{Source: target, Path: path}), append(exposed, target)
		case target != path && slices.Contains(systemPaths, path):
			mounts = append(mounts, Mount{Source: target, Path: path, IsLink: true})
		}
	}
	for _, private := range p {
		if at := slices.IndexFunc(exposed, func(path string) bool { return within(path, private) }); at >= 0 {
			return nil, fmt.Errorf("%s is inside %s, which tools can read: keep data elsewhere", private, exposed[at])
		}
	}
	return mounts, nil
}

func within(parent, path string) bool {
	inside, err := filepath.Rel(parent, path)
	return err == nil && filepath.IsLocal(inside)
}
