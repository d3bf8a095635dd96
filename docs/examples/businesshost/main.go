// Command businesshost is a business host for Qilbee's learning runtime, with
// all three roles, to start your own from. Its model is a deterministic
// fixture: it exercises the protocol, and shows nothing of any real model.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/learning"
)

const usage = `usage: businesshost [FLAGS] COMMAND

  serve CALIBRATION_DIGEST   serve the executor, the observer and the plan source
  trial ARTIFACT_DIGEST      offer a cohort on which to try a procedure
  review ARTIFACT_DIGEST     offer a fresh cohort for its review, once that is due
  change REQUIREMENT         make preparation required, unnecessary or forbidden in new cohorts
`

func main() {
	data := flag.String("data", "businesshost-data", "the `folder` for all state")
	address := flag.String("listen", "127.0.0.1:7480", "serve: the `address` to listen on, with plain HTTP")
	window := flag.Duration("window", time.Minute, "trial, review: the time from enrollment to the cutoff")
	validity := flag.Duration("validity", time.Hour, "trial, review: the time from the cutoff until a review is due")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage, "\n")
		flag.PrintDefaults()
	}
	flag.Parse()

	var err error
	switch command, argument, files := flag.Arg(0), flag.Arg(1), disk(*data); {
	case flag.NArg() == 2 && command == "serve":
		err = serve(files, *address, digest.Digest(argument))
	case flag.NArg() == 2 && (command == "trial" || command == "review"):
		err = addOffer(files, offer{
			Candidate:  digest.Digest(argument),
			Review:     command == "review",
			WindowMS:   window.Milliseconds(),
			ValidityMS: validity.Milliseconds(),
		})
	case flag.NArg() == 2 && command == "change":
		err = changeWorld(files, learning.Requirement(argument))
	default:
		flag.Usage()
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "businesshost:", err)
		os.Exit(2)
	}
}

// serve needs no orderly shutdown, since everything is on disk before it is answered.
func serve(files disk, address string, calibration digest.Digest) error {
	keys := tokens{
		os.Getenv("WORKFLOW_EXECUTOR_TOKEN"),
		os.Getenv("WORKFLOW_OBSERVER_TOKEN"),
		os.Getenv("WORKFLOW_SOURCE_TOKEN"),
	}
	if err := keys.check(); err != nil {
		return err
	}
	if !calibration.Valid() {
		return errors.New("serve takes the registration's calibration_digest, which qilbeed learning digests prints")
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return err
	}
	fmt.Printf("The business host is ready at http://%s, and its model is a deterministic fixture\n", listener.Addr())
	server := http.Server{
		Handler:     routes(&host{disk: files, calibration: calibration, now: time.Now}, keys),
		ReadTimeout: 30 * time.Second,
	}
	return server.Serve(listener)
}
