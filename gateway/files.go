package gateway

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/filequota"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/storage"
)

var (
	// errCollecting means that a call's files are still on their way from its executor.
	errCollecting = errors.New("its files are being collected")
	errNoSuchFile = errors.New("the executor does not have the file")
	errErased     = errors.New("the call was erased")
)

// checkFiles refuses a call for the files that it names, or would make, before it takes a slot.
func (g *Gateway) checkFiles(ctx context.Context, r invocation.Reservation, given []contracts.File) error {
	if _, makesFiles := g.makeFiles.Get(r.Artifact); makesFiles {
		if err := g.checkRoom(ctx, r); err != nil {
			return contracts.Wrap(err, r.Request.Tool+" returns files")
		}
	}
	if len(given) == 0 || r.Request.Purpose == invocation.Child { // a child's tree holds them already
		return nil
	}
	return g.files.In(r.Namespace).Check(ctx, files.ReaderFor(r.Request), given)
}

// checkRoom refuses a call whose tenant can store no more files, but never so that a tool would be blamed (R2).
func (g *Gateway) checkRoom(ctx context.Context, r invocation.Reservation) error {
	rules := r.Request.Rules()
	if rules.Hidden || (rules.Graded && r.Request.Purpose == invocation.Child) { // its parent would fail the case
		return nil
	}
	err := filequota.CheckRoom(ctx, g.store, g.quota, r.Tenant, 1)
	if !rules.Quota && errors.Is(err, contracts.QuotaExceeded) { // which stops no work that is under way
		return nil
	}
	if rules.Graded && errors.Is(err, contracts.LimitExceeded) { // which would say that the input is too large for it
		return contracts.DiskFull.Errorf("%v", err)
	}
	return err
}

// sendFiles comes before the reservation, so that a slow transfer is not in
// the dispatch's window, and a failed one uses up no ID.
func (g *Gateway) sendFiles(ctx context.Context, r invocation.Reservation, call reservation) error {
	if !call.hasFiles() {
		return nil
	}
	err := g.files.Send(ctx, r.Namespace, call.slot.Client, executor.Staging{
		Operation: r.Operation(),
		Inputs:    contracts.Contents(call.given),
		Data:      contracts.Contents(call.message.Artifact.Files.List()),
	})
	if errors.Is(err, files.ErrNotTaken) && ctx.Err() == nil {
		g.executors.Suspect(call.slot.Executor, err)
	}
	return err
}

// eventOf is what an exchange with a call's executor shows. A report whose result
// names files counts only once those are stored (S5), for which it waits a while.
func (g *Gateway) eventOf(
	ctx context.Context, v invocation.Invocation, report contracts.Report, err error, patience time.Duration,
) invocation.Event {
	if err != nil {
		return invocation.Silent{Retired: errors.Is(err, placement.ErrRetired)}
	}
	made := report.Result.Files
	if len(made) == 0 || v.HasResult() || report.Accept(v.PublicKey, v.Ticket()) != nil {
		return invocation.Reported{Report: report}
	}
	switch err := g.collectFiles(ctx, v, made, patience); {
	case err == nil || errors.Is(err, errErased):
		return invocation.Reported{Report: report}
	case errors.Is(err, errCollecting):
		return invocation.Collecting{}
	default:
		obstacle := "its executor did not give them"
		if refusal, ok := errors.AsType[*contracts.Error](err); ok && errors.Is(err, storage.ErrUnavailable) {
			obstacle = refusal.Message
		}
		return invocation.Collecting{Obstacle: obstacle}
	}
}

// collectForChild stores the files that a parent wrote for a child. A refusal that may pass has a time to try again.
func (g *Gateway) collectForChild(ctx context.Context, parent invocation.Invocation, input []byte) error {
	named := contracts.FindFiles(input)
	if err := contracts.CheckFiles("its input", named, contracts.MaxFileBytes); err != nil {
		return err
	}
	switch err := g.collectFiles(ctx, parent, named, longPoll); {
	case err == nil:
		return nil
	case errors.Is(err, errNoSuchFile):
		return contracts.UnknownFile.Errorf("its input names a file that this call neither wrote nor was given")
	default:
		return contracts.Unavailable.Retryf("the files of its input are not stored yet")
	}
}

// collectFiles has a call's tree hold some files, and fetches from its executor those that the tree lacks.
// The work outlasts its asker's patience, and a later asker joins it.
func (g *Gateway) collectFiles(
	ctx context.Context, v invocation.Invocation, named []contracts.File, patience time.Duration,
) error {
	lacking, err := g.files.In(v.Namespace).Lacking(ctx, files.CallHolder(v.Reservation), named)
	if err != nil || len(lacking) == 0 {
		return err
	}
	if !v.Request.Rules().Hidden { // or a later refusal would tell what it did there (R6)
		g.makeFiles.Put(v.Artifact, struct{}{}, 1<<8)
	}
	select {
	case <-ctx.Done():
		return errCollecting
	case <-time.After(max(patience, dispatchWait)):
		return errCollecting
	case fetched := <-g.fetching.DoChan(v.Operation(), func() (any, error) { return nil, g.fetchAll(v, lacking) }):
		switch {
		case errors.Is(fetched.Err, contracts.Overloaded): // another server is at it, or this one has no room yet
			wait.Sleep(ctx, askAgain)
			return errCollecting
		case fetched.Err == nil && fetched.Shared: // that may have been for other files
			return g.collectFiles(ctx, v, named, patience)
		}
		return fetched.Err
	}
}

func (g *Gateway) fetchAll(v invocation.Invocation, wanted []contracts.Content) error {
	var fetches errgroup.Group
	fetches.SetLimit(files.Transfers)
	for _, file := range wanted {
		fetches.Go(func() error { return g.fetch(g.alive, v, file) })
	}
	err := fetches.Wait()
	if err != nil && g.alive.Err() == nil && !errors.Is(err, errErased) && !errors.Is(err, contracts.Overloaded) {
		g.log.Warn("a call's files were not collected", "operation", v.Operation(), "error", err)
	}
	return err
}

func (g *Gateway) fetch(ctx context.Context, v invocation.Invocation, file contracts.Content) error {
	// Once the call is erased, nothing would ever let go of the file.
	unlessErased := func(tx *storage.Tx) error {
		current, err := g.calls.Find(ctx, v.Namespace, v.ID)
		switch {
		case current.Value.Erased:
			return errErased
		case current.Value.State.Final(): // an erasure that is under way must look for its holds again
			current.Put(tx)
		default:
			current.Guard(tx)
		}
		return err
	}
	if v.Erased {
		return errErased
	}
	ctx, end := g.collections.Open(ctx, v.Tenant)
	defer end()
	if err := transfer.Resize(ctx, int(min(file.Size, files.StreamBytes))); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, files.TransferTime(file))
	defer cancel()
	client, err := g.executors.Reader(ctx, v.Executor)
	if err != nil {
		return err
	}
	store, keepsFiles := client.(executor.FileStore)
	if !keepsFiles {
		return errNoSuchFile
	}
	content, err := store.OpenFile(ctx, executor.FileQuery{Ticket: v.Ticket(), Digest: file.Digest})
	if errors.Is(err, contracts.NotFound) {
		return errNoSuchFile
	}
	if err != nil {
		return err
	}
	defer content.Close()
	holder := files.CallHolder(v.Reservation)
	arrival := files.Arrival{In: v.Namespace, Content: file, Holder: holder, Also: unlessErased}
	return g.files.Receive(ctx, arrival, content)
}
