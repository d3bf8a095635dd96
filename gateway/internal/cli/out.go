package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/plaintext"
)

// outFolder is where --out saves a result's files.
type outFolder struct {
	path string
	root *os.Root
}

func (o *outFolder) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.path, "out", "", "save the result's files in this `folder`, and never over another file")
}

// open makes the folder, if one was given, so that a wrong one is refused before anything runs.
func (o *outFolder) open() (err error) {
	if o.path == "" {
		return nil
	}
	if err = os.MkdirAll(o.path, 0o750); err == nil {
		o.root, err = os.OpenRoot(o.path)
	}
	return contracts.Wrap(err, "--out")
}

func (o *outFolder) close() {
	if o.root != nil {
		o.root.Close()
	}
}

// download saves a file in a folder below the one of --out, and returns its path.
func (a *app) download(ctx context.Context, out outFolder, below string, file contracts.File) (string, error) {
	name, err := saveUnderFreeName(out.root, below, file, func(to io.Writer) error {
		return a.client.Download(ctx, file, to)
	})
	return filepath.Join(out.path, name), contracts.Wrap(err, oneLine(file.Name)+" was not saved")
}

// saveFiles reports on standard error alone, since the receipt has been printed as the result.
func (a *app) saveFiles(ctx context.Context, out outFolder, receipt contracts.Receipt) {
	if len(receipt.Files) == 0 {
		return
	}
	if out.root == nil {
		a.note("hint: the result has %s; to save: qilbee status %s --out DIR",
			count(len(receipt.Files), "file"), receipt.ID)
		return
	}
	unsaved := 0
	for i, file := range receipt.Files {
		path, err := a.download(ctx, out, ".", file)
		if err == nil {
			a.note("saved %s (%s)", path, roughSize(file.Size))
			continue
		}
		a.note("qilbee: %v", err)
		if ctx.Err() != nil {
			unsaved += len(receipt.Files) - i
			break
		}
		unsaved++
	}
	if unsaved > 0 {
		a.status = exitUnsaved
		a.note("call %s %s, but %d of its %s could not be saved. To try again without running it: "+
			"qilbee status %[1]s --out %[5]s",
			receipt.ID, receipt.State, unsaved, count(len(receipt.Files), "file"), plaintext.ShellWord(out.path))
	}
}
