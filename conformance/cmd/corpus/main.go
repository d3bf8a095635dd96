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

	"bytes"
	"strings"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

func main() {
	bin := flag.String("bin", "bin", "the `folder` that holds qilbee and qilbeed")
	only := flag.String("only", "jcs,toole,humanevalfix,humanevalfix-js,revisions", "the data `sets` to run")
	var model embeddingModel
	flag.StringVar(&model.url, "embedding-url", "", "toole: the `URL` of an embedding server, to search by meaning too")
	flag.StringVar(
		&model.name,
		"embedding-model",
		"sentence-transformers/all-MiniLM-L6-v2",
		"toole: the model's `name`",
	)
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: corpus [-bin FOLDER] [-only SETS] [-embedding-url URL] CORPORA")
		os.Exit(2)
	}
	if err := run(programs.Bin(*bin), flag.Arg(0), strings.Split(*only, ","), model); err != nil {
		fmt.Fprintln(os.Stderr, "corpus:", err)
		os.Exit(1)
	}
}

func run(bin programs.Bin, corpora string, sets []string, model embeddingModel) (err error) {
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
	revised := revisions{bin: bin, server: server.Config, work: work}
	for _, name := range sets {
		switch folder := filepath.Join(corpora, name); name {
		case "jcs":
			err = errors.Join(err, checkCanonicalJSON(folder))
		case "toole":
			err = errors.Join(err, toolE{bin: bin, work: work, model: model}.run(ctx, folder))
		case "humanevalfix", "humanevalfix-js":
			repairs := humanEvalFix{bin: bin, server: server.Config, work: work, extension: ".py"}
			if name == "humanevalfix-js" {
				repairs.extension = ".js"
			}
			err = errors.Join(err, repairs.run(ctx, filepath.Join(folder, "tools.jsonl")))
		case "revisions":
			err = errors.Join(err, revised.run(ctx, filepath.Join(folder, "tools.jsonl")))
		default:
			err = errors.Join(err, fmt.Errorf("there is no data set %q", name))
		}
	}
	return err
}

// readLines reads a file that has one JSON value on each line.
func readLines[T any](path string) (values []T, _ error) {
	content, err := os.ReadFile(path)
	for line := range bytes.Lines(content) {
		var value T
		if err := strictjson.Unmarshal(line, &value); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		values = append(values, value)
	}
	return values, err
}
