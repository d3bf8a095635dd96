package gvisor

import "fmt"

// mount is as in the OCI runtime specification.
type mount struct {
	Type        string   `json:"type"`
	Source      string   `json:"source"`
	Destination string   `json:"destination"`
	Options     []string `json:"options,omitempty"`
}

func readOnly(source, destination string) mount {
	return mount{"bind", source, destination, []string{"rbind", "ro", "nosuid", "nodev"}}
}

// scratch is in gVisor's memory, and never reaches this machine's disks.
func scratch(destination string, bytes int64) mount {
	return mount{"tmpfs", "tmpfs", destination, []string{"nosuid", "nodev", "mode=1777", fmt.Sprint("size=", bytes)}}
}

// newSpec is the OCI configuration of a sandbox.
func newSpec(supervisor []string, mounts []mount) any {
	type object = map[string]any
	// These are the supervisor's, and hold only in gVisor's kernel. The job has none.
	capabilities := []string{
		"CAP_SETUID", "CAP_SETGID", "CAP_SETPCAP", "CAP_KILL", "CAP_NET_ADMIN", "CAP_NET_BIND_SERVICE",
	}
	return object{
		"ociVersion": "1.0.2",
		"hostname":   "sandbox",
		"root":       object{"path": rootPart, "readonly": true},
		"mounts":     mounts,
		"process": object{
			"args":            supervisor,
			"cwd":             "/tmp",
			"user":            object{"uid": 0, "gid": 0},
			"capabilities":    object{"bounding": capabilities, "permitted": capabilities, "effective": capabilities},
			"noNewPrivileges": true,
			// When the machine's memory runs out, its kernel then kills a sandbox, and not the executor.
			"oomScoreAdj": 1000,
		},
		"linux": object{"namespaces": []object{{"type": "pid"}, {"type": "mount"}, {"type": "network"}}},
	}
}
