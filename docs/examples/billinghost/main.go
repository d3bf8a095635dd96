// Command billinghost is a product that embeds Qilbee. It signs in its own users, calls
// their tools in process, bills each team from events, and declines calls past a team's credit.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/worker"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage/secretfile"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

func main() {
	dir := flag.String("dir", "data", "the folder that has users.json, and keeps all else")
	address := flag.String("listen", "127.0.0.1:8080", "where to serve")
	credit := flag.Int64("credit", 1000, "how many calls each team may make")
	flag.Parse()
	if err := run(*dir, *address, *credit); err != nil {
		log.Fatal(err)
	}
}

func run(dir, address string, credit int64) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	known, err := readUsers(filepath.Join(dir, "users.json"))
	if err != nil {
		return err
	}
	charges, err := openLedger(ctx, filepath.Join(dir, "ledger.db"), credit)
	if err != nil {
		return err
	}
	defer charges.db.Close()

	python, err := builtin.Python(ctx, builtin.Config{Dir: dir})
	if err != nil {
		return err
	}
	defer python.Close()
	local, err := worker.Open(ctx, worker.Config{Dir: dir, Runner: python, Log: logger})
	if err != nil {
		return err
	}
	defer local.Close()
	info, err := local.Info(ctx)
	if err != nil {
		return err
	}

	store, err := sqlite.Open(ctx, filepath.Join(dir, "qilbee.db"))
	if err != nil {
		return err
	}
	defer store.Close()
	platform, err := refserver.New(refserver.Config{
		Store: store, Secrets: secretfile.Dir(filepath.Join(dir, "secrets")), Log: logger,
		Connect:     func(string, string) (executor.Executor, error) { return local, nil },
		BeforeCall:  charges.checkCredit,
		Subscribers: []refserver.Subscriber{{Name: "ledger", Handle: charges.record}},
	})
	if err != nil {
		return err
	}
	defer platform.Shutdown(ctx)
	if err := platform.AdoptExecutor(ctx, "local", contracts.ExecutorRequest{PublicKey: info.PublicKey}); err != nil {
		return err
	}
	return serve(ctx, address, product{platform, known, charges}.routes())
}

// serve prints its URL once it is listening. The platform's own API is on no socket.
func serve(ctx context.Context, address string, handler http.Handler) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	server := &http.Server{Handler: http.MaxBytesHandler(handler, 1<<20), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
