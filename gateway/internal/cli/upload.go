package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
)

const parallelUploads = 4

// uploadError is the failure to upload one file.
type uploadError struct {
	error
	file contracts.Content
}

func (e uploadError) Unwrap() error { return e.error }

// sendWithFiles sends a request, and uploads the files that it names only if the server asks for them.
// So a replay uploads nothing, and a file past a limit is refused at once.
func sendWithFiles[Reply any](
	ctx context.Context, a *app, named []contracts.File, send func() (Reply, error),
) (Reply, error) {
	var left []*localFile
	for _, content := range contracts.Contents(named) {
		if local := a.files.byDigest[content.Digest]; local != nil {
			left = append(left, local)
		}
	}
	for round := 0; ; round++ {
		sentAt := time.Now()
		reply, err := send()
		if !errors.Is(err, contracts.UnknownFile) || len(left) == 0 {
			return reply, err
		}
		// The refusal names one file, which is often the only one that has changed.
		next := len(left)
		isNamed := func(local *localFile) bool { return strings.Contains(err.Error(), local.Digest.Short()) }
		if at := slices.IndexFunc(left, isNamed); round == 0 && at >= 0 {
			left[0], left[at], next = left[at], left[0], 1
		}
		if err := a.upload(ctx, left[:next], sentAt); err != nil {
			return reply, err
		}
		left = left[next:]
	}
}

// upload leaves out the files that another request has uploaded since some time.
func (a *app) upload(ctx context.Context, files []*localFile, since time.Time) error {
	if !a.quietUploads {
		what, size := count(len(files), "file"), int64(0)
		for _, local := range files {
			size += local.Size
		}
		if len(files) == 1 {
			what = files[0].path
		}
		a.note("uploading %s (%s)", what, roughSize(size))
	}
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(parallelUploads)
	for _, local := range files {
		uploads.Go(func() error {
			local.uploading.Lock()
			defer local.uploading.Unlock()
			if local.uploadedAt.After(since) {
				return nil
			}
			if err := a.putFile(ctx, local); err != nil {
				return uploadError{contracts.Wrap(err, "uploading "+local.path), local.Content()}
			}
			local.uploadedAt = time.Now()
			return nil
		})
	}
	return uploads.Wait()
}

func (a *app) putFile(ctx context.Context, local *localFile) error {
	content, err := local.open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	err = a.client.PutFile(ctx, local.File, content)
	if errors.Is(err, contracts.InvalidRequest) {
		if changed := local.writeTo(ctx, io.Discard); changed != nil {
			return changed
		}
	}
	return err
}

// filesOfCases returns the files that some cases give to a tool.
func filesOfCases(cases []contracts.Case) (files []contracts.File) {
	for _, c := range cases {
		files = append(files, contracts.FindFiles(c.Input)...)
	}
	return files
}

func filesOfEvaluation(request contracts.EvaluationRequest) []contracts.File {
	if request.Push == nil {
		return filesOfCases(request.Cases)
	}
	return append(request.Push.Files.List(), filesOfCases(request.Cases)...)
}

// isOverFileLimit tells a profile's limit on files from the other limits.
func isOverFileLimit(err error) bool {
	return errors.Is(err, contracts.LimitExceeded) &&
		strings.Contains(err.Error(), " bytes of files, over the limit") &&
		!errors.As(err, new(uploadError))
}

const fileLimitAdvice = "to raise the limit, make a profile with qilbee profile create NAME --files SIZE " +
	"(it needs executor_admin), and ship the tool with --profile NAME"

func adviseOnFileLimit(err error) error {
	if isOverFileLimit(err) {
		return fmt.Errorf("%w\n%s", err, fileLimitAdvice)
	}
	return err
}
