// Package packagestore keeps an installed environment for each lock, whatever the language. It builds each once,
// within limits of time and size, and evicts those that were used least recently.
package packagestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
)

// DefaultMaxBytes is the room for environments unless Config says otherwise.
const DefaultMaxBytes = 5 << 30

// Config says where environments are kept, and how one is made.
type Config struct {
	// Dir belongs to one Store at a time. By default it is a new temporary folder.
	Dir string
	// MaxBytes bounds each environment, and all of them together but for those in use.
	MaxBytes int64
	// Identity keeps one interpreter from being given what was built for another.
	Identity string
	// Build checks a lock, and returns what the target's Install does. Until it calls that, it may acquire others.
	Build func(ctx context.Context, lock string, target Target) (size int64, err error)
}

// Store is safe for concurrent use.
type Store struct {
	config Config
	// resolving and building bound the runs of an installer. They are apart so that pushes cannot hold up calls.
	resolving, building chan struct{}

	mu sync.Mutex
	// folder is nil until first use.
	folder       *storeFolder
	environments map[string]*environment
}

// Open checks a configuration, and creates nothing.
func Open(config Config) (_ *Store, err error) {
	if config.MaxBytes < 0 {
		return nil, errors.New("the package cache's size cannot be negative")
	}
	config.MaxBytes = cmp.Or(config.MaxBytes, DefaultMaxBytes)
	if config.Dir != "" {
		if config.Dir, err = filepath.Abs(config.Dir); err != nil {
			return nil, err
		}
	}
	return &Store{config: config, resolving: make(chan struct{}, 4), building: make(chan struct{}, 4)}, nil
}

// prepare makes the store's folders on first use, and takes up what an earlier run built.
func (s *Store) prepare() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.folder != nil {
		return nil
	}
	folder, err := openFolder(s.config.Dir)
	if err == nil {
		s.environments, err = folder.finished()
	}
	if err != nil {
		return fmt.Errorf("prepare the folder for packages: %w", err)
	}
	s.folder = folder
	return nil
}
