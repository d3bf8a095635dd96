package storage_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qilbee-tools/platform/storage"
)

// steppedStore has a clock that can be set ahead, and notes how far it was told to prune.
type steppedStore struct {
	storage.Store
	mu     sync.Mutex
	ahead  time.Duration
	pruned time.Time
}

func (s *steppedStore) Now(context.Context) (time.Time, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Add(s.ahead), nil
}

func (s *steppedStore) ForgetTokens(_ context.Context, before time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pruned = before
	return nil
}

func TestAStepOfTheClockPrunesNoTokenEarly(t *testing.T) {
	for _, step := range []time.Duration{0, time.Hour, -time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			store := new(steppedStore)
			go storage.Maintain(t.Context(), storage.NewMonitor(store, nil), slog.New(slog.DiscardHandler))
			<-time.After(110 * time.Second)
			store.mu.Lock()
			store.ahead = step
			store.mu.Unlock()
			// A commit just before or after the step has the earlier of these times.
			committed := time.Now().Add(min(step, 0))
			<-time.After(20 * time.Second)
			store.mu.Lock()
			defer store.mu.Unlock()
			if age := committed.Sub(store.pruned); age <= 0 || age > time.Minute {
				t.Errorf("after a step of %v, tokens were pruned up to %v before the last commit", step, age)
			}
		})
	}
}

// fullStore can never compact.
type fullStore struct{ storage.Store }

func (fullStore) Compact(context.Context) (int, error) { return 0, storage.ErrFull }

func TestALastingFailureIsLoggedOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		var log strings.Builder
		storage.Maintain(ctx, fullStore{}, slog.New(slog.NewTextHandler(&log, nil)))
		if strings.Count(log.String(), "disk is full") != 2 {
			t.Errorf("the log has:\n%s", &log)
		}
	})
}

// lateStore answers as a store that has pruned the token of a commit whose first answer was lost.
type lateStore struct {
	storage.Store
	pause time.Duration
}

func (s lateStore) Commit(context.Context, storage.Change) error {
	<-time.After(s.pause)
	return storage.ErrConflict
}

func TestAConflictIsNotTrustedOnceItsTokenMayBePruned(t *testing.T) {
	for pause, want := range map[time.Duration]error{time.Second: storage.ErrConflict, time.Minute: storage.ErrUnknown} {
		synctest.Test(t, func(t *testing.T) {
			if err := storage.Apply(t.Context(), lateStore{pause: pause}, storage.Change{}); !errors.Is(err, want) {
				t.Errorf("after %v, Apply = %v, want %v", pause, err, want)
			}
		})
	}
}
