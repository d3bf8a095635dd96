// Command corpus runs the built programs against public data sets, and exits
// with status 1 unless every answer is right.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
)

func main() {
	bin := flag.String("bin", "bin", "the `folder` that holds qilbee and qilbeed")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: corpus [-bin FOLDER] CORPORA")
		os.Exit(2)
	}
	if err := run(programs.Bin(*bin), flag.Arg(0)); err != nil {
		fmt.Fprintln(os.Stderr, "corpus:", err)
		os.Exit(1)
	}
}

func run(bin programs.Bin, corpora string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	work, err := os.MkdirTemp("", "qilbee-corpus-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()
	server, err := bin.Dev(ctx, os.Stderr, filepath.Join(work, "data"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Stop(syscall.SIGTERM)) }()
	repairs := humanEvalFix{bin: bin, server: server.Config, work: work}
	return errors.Join(
		checkCanonicalJSON(filepath.Join(corpora, "jcs")),
		checkSearch(ctx, server.Config, filepath.Join(corpora, "toole")),
		repairs.run(ctx, filepath.Join(corpora, "humanevalfix", "tools.jsonl")),
	)
}
