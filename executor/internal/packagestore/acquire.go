package packagestore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"
)

// environment is the packages of one lock. The store's mutex guards it.
type environment struct {
	// built is closed when the build has ended. After that, err does not change.
	built chan struct{}
	err   error
	size  int64
	// users counts those who hold it, wait for it or are building it.
	users int
	// used is kept on disk too, to the minute, so that the order outlives a restart.
	used, recorded time.Time
}

// Acquire returns the environment of a lock, which it builds if need be.
// The folder stays until release is called, and must not be written to. A build
// goes on when ctx ends, for others to use. One that is built is returned even then.
func (s *Store) Acquire(ctx context.Context, lock string) (dir string, release func(), err error) {
	sum := sha256.Sum256([]byte(s.config.Identity + lock))
	key := hex.EncodeToString(sum[:])
	if err := s.prepare(); err != nil {
		return "", nil, err
	}
	e := s.hold(context.WithoutCancel(ctx), key, lock)
	select {
	case <-e.built:
	case <-ctx.Done():
	}
	select {
	case <-e.built:
		err = e.err
	default:
		err = ctx.Err()
	}
	if err != nil {
		s.release(e)
		return "", nil, err
	}
	return s.folder.path(key), sync.OnceFunc(func() { s.release(e) }), nil
}

// hold counts one more user of an environment, and starts to build one that is new.
func (s *Store) hold(ctx context.Context, key, lock string) *environment {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.environments[key]
	if e == nil {
		e = &environment{built: make(chan struct{}), users: 1}
		s.environments[key] = e
		go s.finishBuild(ctx, e, key, lock)
	}
	e.users++
	e.used = time.Now()
	if e.used.Sub(e.recorded) > time.Minute {
		e.recorded = e.used
		_ = os.Chtimes(s.folder.path(key), e.used, e.used) // a failure only blurs the order
	}
	return e
}

func (s *Store) finishBuild(ctx context.Context, e *environment, key, lock string) {
	size, err := s.config.Build(ctx, lock, Target{s, key})
	s.mu.Lock()
	defer s.mu.Unlock()
	e.size, e.err, e.used = size, err, time.Now()
	if err != nil {
		// The next caller tries again.
		delete(s.environments, key)
	}
	s.evict()
	e.users--
	close(e.built)
}

func (s *Store) release(e *environment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e.users--
	if e.users == 0 {
		s.evict()
	}
}

// evict removes idle environments, least recently used first, until the rest fit.
func (s *Store) evict() {
	excess := -s.config.MaxBytes
	for _, e := range s.environments {
		excess += e.size
	}
	if excess <= 0 {
		return
	}
	var idle []string
	for key, e := range s.environments {
		if e.users == 0 {
			idle = append(idle, key)
		}
	}
	slices.SortFunc(idle, func(a, b string) int { return s.environments[a].used.Compare(s.environments[b].used) })
	for ; excess > 0 && len(idle) > 0; idle = idle[1:] {
		erase, err := s.folder.remove(idle[0])
		if err != nil {
			slog.Warn("an environment could not be evicted", "error", err)
			continue
		}
		excess -= s.environments[idle[0]].size
		delete(s.environments, idle[0])
		go func() {
			if err := erase(); err != nil {
				slog.Warn("an evicted environment could not be erased", "error", err)
			}
		}()
	}
}
