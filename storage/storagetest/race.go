package storagetest

import (
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/storage"
)

const racers = 8

// race commits one change for each racer at once, over both stores, and counts the winners.
func race(t *testing.T, stores [2]storage.Store, change func(racer int) storage.Change) int {
	t.Helper()
	var wins atomic.Int64
	var group sync.WaitGroup
	for racer := range racers {
		group.Go(func() {
			switch err := stores[racer%2].Commit(t.Context(), change(racer)); {
			case err == nil:
				wins.Add(1)
			case !errors.Is(err, storage.ErrConflict):
				t.Error(err)
			}
		})
	}
	group.Wait()
	return int(wins.Load())
}

func oneCreatorWins(t *testing.T, open func() storage.Store) {
	stores := [2]storage.Store{open(), open()}
	for round := range 20 {
		wins := race(t, stores, func(int) storage.Change {
			return storage.Change{
				Token:  storage.NewID(),
				Writes: []storage.Record{write(strconv.Itoa(round), 0, "same")},
			}
		})
		if wins != 1 {
			t.Fatalf("%d racers created one record", wins)
		}
	}
}

// noLostUpdates also names its keys in both orders, which deadlocks a naive back end.
func noLostUpdates(t *testing.T, open func() storage.Store) {
	stores := [2]storage.Store{open(), open()}
	for version := range int64(20) {
		wins := race(t, stores, func(racer int) storage.Change {
			return writes(write(strconv.Itoa(racer%2), version, "x"), write(strconv.Itoa(1-racer%2), version, "x"))
		})
		if wins != 1 {
			t.Fatalf("%d racers replaced version %d", wins, version)
		}
	}
}

// noWriteSkew has each racer create a record on condition that the others' are absent.
func noWriteSkew(t *testing.T, open func() storage.Store) {
	stores := [2]storage.Store{open(), open()}
	for round := range 20 {
		id := func(racer int) string { return strconv.Itoa(round*racers + racer) }
		wins := race(t, stores, func(racer int) storage.Change {
			change := writes(write(id(racer), 0, "x"))
			for other := range racers {
				if other != racer {
					change.Guards = append(change.Guards, storage.Guard{Key: key(id(other))})
				}
			}
			return change
		})
		if wins != 1 {
			t.Fatalf("%d racers each found the others absent", wins)
		}
	}
}

// concurrentRepeats has repeats overtake an attempt that is still in flight.
func concurrentRepeats(t *testing.T, open func() storage.Store) {
	stores := [2]storage.Store{open(), open()}
	for version := range int64(20) {
		change := storage.Change{Token: storage.NewID(), Writes: []storage.Record{write("a", version, "x")}}
		if wins := race(t, stores, func(int) storage.Change { return change }); wins != racers {
			t.Fatalf("only %d of %d repeats were told that the attempt committed", wins, racers)
		}
		expect(t, stores[0], write("a", version+1, "x"))
	}
}
