package gvisor

import (
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"

	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/layout"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/services"
)

const (
	// bundleDir is where the launcher mounts a file system in memory, which only its own processes see, and
	// which ends with them. Every machine has this folder, and runsc needs nothing that the mount hides.
	bundleDir = "/dev/pts"
	// The parts of the bundle: a sandbox's root, and the sources of a job with no host files.
	rootPart, sourcesPart = "root", "sources"
	// supervisorDir has the supervisor's modules, in the sandbox.
	supervisorDir = sandbox.ModulesDir + "/gvisor"
)

//go:embed gvisor_supervisor.py relay.py
var supervisorModules embed.FS

// shape is all that a sandbox is made from. It keeps nothing of a job alive but what other jobs of its kind have too.
type shape struct {
	sandbox.Job
	addresses []netip.AddrPort
	// linkDir is empty unless its jobs have host files.
	linkDir string
}

func shapeOf(job sandbox.Job) shape {
	s := shape{addresses: services.Addresses(job)}
	if job.Host.Any() {
		s.linkDir = job.Host.LinkDir
	}
	s.Job = sandbox.Job{Program: job.Program, Tenant: job.Tenant, Profile: job.Profile, CallFiles: job.CallFiles}
	s.Stdin, s.Sources, s.Host = nil, nil, sandbox.HostFiles{}
	return s
}

// bundle returns all that runsc needs to start a sandbox, whose job's host files will be in folder.
func (g *Isolation) bundle(s shape, folder layout.HostFolder) (delivery, error) {
	visible, err := g.private.Mounts(s.Visible)
	if err != nil {
		return delivery{}, err
	}
	d := delivery{Folders: []string{rootPart + "/sys", sourcesPart}, Links: map[string]string{}}
	for path, content := range layout.Files(s.Job) {
		d.add(rootPart+path, content)
	}
	modules, _ := supervisorModules.ReadDir(".") // embedded files can always be read
	for _, module := range modules {
		content, _ := supervisorModules.ReadFile(module.Name())
		d.add(rootPart+supervisorDir+"/"+module.Name(), content)
	}
	d.Links[rootPart+"/etc/localtime"] = layout.ZoneFile(s.Profile)
	for path, target := range s.Links {
		d.Links[rootPart+path] = target
	}

	mounts := ownMounts(s, folder)
	for _, shown := range visible {
		if shown.IsLink {
			d.Links[rootPart+shown.Path] = shown.Source
		} else {
			mounts = append(mounts, readOnly(shown.Source, shown.Path))
		}
	}
	for _, inside := range slices.Sorted(maps.Keys(s.Folders)) {
		source, err := filepath.Abs(s.Folders[inside])
		if err != nil {
			return delivery{}, err
		}
		mounts = append(mounts, readOnly(source, inside))
	}
	config, err := json.Marshal(newSpec(supervisorCommand(s), mounts))
	d.add("config.json", config)
	return d, err
}

// ownMounts are those that no other sandbox has.
func ownMounts(s shape, folder layout.HostFolder) []mount {
	mounts := []mount{
		{Type: "proc", Source: "proc", Destination: "/proc"},
		scratch("/tmp", layout.TmpBytes(s.Profile.Limits)),
		scratch("/dev/shm", layout.ScratchBytes),
		// In place of gVisor's own, which would hide the program's files there.
		readOnly(filepath.Join(bundleDir, rootPart, "sys"), "/sys"),
	}
	if folder == "" {
		return append(mounts, readOnly(filepath.Join(bundleDir, sourcesPart), layout.SourceDir(s.Job)))
	}
	return append(mounts,
		readOnly(filepath.Join(string(folder), layout.SourcesPart), layout.SourceDir(s.Job)),
		readOnly(filepath.Join(string(folder), layout.InputsPart), sandbox.InputDir),
	)
}

// supervisorCommand has the settings as words, since importing a parser would cost each sandbox more than a job.
func supervisorCommand(s shape) []string {
	words := []string{systemPython, "-B", "-E", "-S", supervisorDir + "/gvisor_supervisor.py"}
	add := func(name string, value any) { words = append(words, fmt.Sprintf("%s=%v", name, value)) }
	add("user", layout.Nobody)
	add("processes", s.Profile.Limits.Processes)
	if s.Waits {
		add("ready", sandbox.ReadyVariable)
	}
	for _, address := range s.addresses {
		add("address", address)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Environment)) {
		add("variable", name+"="+s.Environment[name])
	}
	for _, word := range s.Command {
		add("command", word)
	}
	return words
}

// runscArguments work from the release of December 2022 on. Each release has its own default platform.
func runscArguments() []string {
	return []string{
		"--root=" + bundleDir + "/state", "--rootless", "--ignore-cgroups",
		// This leaves gVisor's own network stack, with only a loopback.
		"--network=none",
		// Nothing that a sandbox has looked at changes, so it may cache all of it.
		"--file-access-mounts=exclusive", "--overlay2=none",
		"run", "--bundle=" + bundleDir, "job",
	}
}
