package sandboxtest

import (
	"os"
	"path/filepath"

	"github.com/qilbee-tools/platform/executor/sandbox"
)

// give makes some inputs and data files the job's. Each holds its own path.
func (r *rig) give(inputs, data []string) {
	linkDir := r.job.Host.LinkDir
	if linkDir == "" {
		linkDir = filepath.Dir(publicFile(r.T, nil))
	}
	host := func(paths []string) map[string]string {
		files := map[string]string{}
		for _, path := range paths {
			files[path] = publicFile(r.T, []byte(path+"\n"))
		}
		return files
	}
	r.job.Host = sandbox.HostFiles{Inputs: host(inputs), Data: host(data), LinkDir: linkDir}
}

func givenFiles(r *rig) {
	r.give([]string{"0/a b.csv", "1/é"}, []string{"data/deep/table", "run.sh"})
	r.job.Sources = map[string]string{"data/module": "source\n"}
	r.expect(`cat /files/*/* /tool/data/deep/table /tool/data/module; find /files/1/é -printf '%y\n'
for act in ': >/files/x' ': >/tool/x' 'chmod +w /files/1/é' 'rm /tool/data/deep/table'; do try "$act"; done
[ -w /files/1/é ] || echo unwritable
for file in /files/1/é /tool/data/deep/table; do (echo x >>$file) 2>/dev/null; cat $file; done`,
		"0/a b.csv", "1/é", "data/deep/table", "source", "f",
		readOnly, readOnly, readOnly, readOnly,
		"unwritable",
		"1/é", "data/deep/table")

	given, err := os.Stat(r.job.Host.Inputs["1/é"])
	if err != nil {
		r.Fatal(err)
	}
	_ = filepath.Walk(r.job.Host.LinkDir, func(path string, info os.FileInfo, err error) error {
		if err == nil && os.SameFile(info, given) {
			r.Errorf("%s outlived the job", path)
		}
		return nil
	})
}

func othersFiles(r *rig) {
	r.give([]string{"0/first-jobs"}, []string{"first-jobs"})
	line, stop := r.begin("cat /files/0/first-jobs >&2; sleep 600")
	defer stop()
	if line != "0/first-jobs\n" {
		r.Errorf("the first job logged %q", line)
	}

	r.give([]string{"0/second-jobs"}, nil)
	// A folder that cannot be listed would show too, as an error.
	r.expect(`find / \( -path /proc -o -path /usr -o -path '/lib*' \) -prune -o -name '*-jobs' -print 2>&1`,
		"/files/0/second-jobs")
}

// fileMemory reads a file with holes, which nothing has cached yet.
func fileMemory(r *rig) {
	const limit = 64 << 20
	r.job.Profile.Limits.MemoryBytes = limit + r.harness.bytes
	r.give([]string{"0/large"}, nil)
	if err := os.Truncate(r.job.Host.Inputs["0/large"], 2*limit); err != nil {
		r.Fatal(err)
	}
	run := r.run(r.Context(), `cat /files/0/large | wc -c`)
	if run.End != sandbox.Exited || run.result != "134217728\n" || *run.Usage.MaxRSSBytes > limit/2+r.harness.bytes {
		r.Errorf("a job that read twice its memory gave %+v, with a peak of %d", run, *run.Usage.MaxRSSBytes)
	}
	if run := r.run(r.Context(), `printf -v held '%*s' 100000000 ''; sleep 600`); run.End != sandbox.OutOfMemory {
		r.Errorf("a job with files that passed its memory limit gave %+v", run)
	}
}

func roomForFiles(r *rig) {
	r.job.Profile.Limits.FileBytes = 1 << 30
	r.expect(`echo $(( $(stat -f -c '%a * %S' /tmp) > 1 << 30 ))`, "1")
}
