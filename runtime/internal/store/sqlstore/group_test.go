package sqlstore_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore"
	"github.com/dogen/dogen/runtime/internal/store/sqlstore/storetest"
	"github.com/dogen/dogen/runtime/ledger"
)

// The owners whose writes the slow store treats differently.
const bad, blocked = 1001, 1002

var errBad = errors.New("bad write")

// A slowStore takes a second to commit, and notes the owners in each commit.
type slowStore struct {
	*sqlstore.Core
	callers sync.WaitGroup

	mu      sync.Mutex
	commits [][]uint64
	errs    map[uint64]error
	took    map[uint64]time.Duration
}

func withSlowStore(t *testing.T, test func(*testing.T, *slowStore)) {
	fakeclock.Test(t, func(t *testing.T) {
		s := &slowStore{errs: map[uint64]error{}, took: map[uint64]time.Duration{}}
		s.Core = sqlstore.Start(sqlstore.Config{
			Name: "slow", Timeout: time.Minute, TimeoutHint: "it is stuck", IsFull: func(error) bool { return false }, Commit: s.commit,
		})
		defer s.Close()
		test(t, s)
	})
}

func (s *slowStore) commit(ctx context.Context, take func() []*sqlstore.Write, alone bool) error {
	var owners []uint64
	for _, w := range take() {
		owners, w.Matched = append(owners, w.Claim.Owner), true
	}
	time.Sleep(time.Second)
	if alone && slices.Contains(owners, blocked) {
		<-ctx.Done()
	}
	if slices.Contains(owners, bad) || slices.Contains(owners, blocked) {
		return errBad
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.commits = append(s.commits, owners)
	return nil
}

// send starts a write for each owner, in order.
func (s *slowStore) send(ctx context.Context, op sqlstore.Op, outcome []byte, owners ...uint64) {
	for _, owner := range owners {
		s.callers.Go(func() {
			start := time.Now()
			err := s.Change(ctx, op, ledger.Claim{Owner: owner}, outcome)
			s.mu.Lock()
			defer s.mu.Unlock()
			s.errs[owner], s.took[owner] = err, time.Since(start)
		})
		synctest.Wait()
	}
}

func (s *slowStore) wantCommits(t *testing.T, want ...[]uint64) {
	t.Helper()
	s.callers.Wait()
	if !slices.EqualFunc(s.commits, want, slices.Equal) {
		t.Errorf("the commits were %v, want %v", s.commits, want)
	}
}

func TestWaitingWritesShareACommitAndALoneOneDoesNotWait(t *testing.T) {
	withSlowStore(t, func(t *testing.T, s *slowStore) {
		s.send(t.Context(), sqlstore.Finish, nil, 1, 2, 3)
		s.send(t.Context(), sqlstore.Renew, nil, 4)
		s.callers.Wait()
		s.send(t.Context(), sqlstore.Finish, nil, 5)
		s.wantCommits(t, []uint64{1}, []uint64{4, 2, 3}, []uint64{5})
		if s.took[1] != time.Second || s.took[5] != time.Second {
			t.Errorf("the writes took %v, want one commit's time for 1 and 5", s.took)
		}
	})
}

func TestGroupsAreBounded(t *testing.T) {
	withSlowStore(t, func(t *testing.T, s *slowStore) {
		s.send(t.Context(), sqlstore.Finish, make([]byte, 3<<20), 1, 2, 3, 4)
		s.wantCommits(t, []uint64{1}, []uint64{2, 3}, []uint64{4})
	})
	withSlowStore(t, func(t *testing.T, s *slowStore) {
		owners := make([]uint64, 200)
		s.send(t.Context(), sqlstore.Release, nil, owners...)
		s.wantCommits(t, owners[:1], owners[:128], owners[:71])
	})
}

func TestABadOrBlockedWriteHarmsNoOther(t *testing.T) {
	withSlowStore(t, func(t *testing.T, s *slowStore) {
		s.send(t.Context(), sqlstore.Finish, nil, 1, bad, 2, blocked)
		s.wantCommits(t, []uint64{1}, []uint64{2})
		if s.errs[2] != nil || s.took[2] != 3*time.Second || !errors.Is(s.errs[bad], errBad) || s.took[blocked] != time.Minute {
			t.Errorf("the writes returned %v after %v", s.errs, s.took)
		}
		storetest.WantError(t, s.errs[blocked], "slow: gave up after 1m0s: it is stuck")
	})
}

func TestAWriteWhoseCallerLeftIsNotMade(t *testing.T) {
	withSlowStore(t, func(t *testing.T, s *slowStore) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		s.send(t.Context(), sqlstore.Finish, nil, 1, 2)
		s.send(ctx, sqlstore.Finish, nil, 3)
		s.wantCommits(t, []uint64{1}, []uint64{2})
		if !errors.Is(s.errs[3], context.DeadlineExceeded) || s.took[3] != time.Millisecond {
			t.Errorf("the write returned %v after %v", s.errs[3], s.took[3])
		}
	})
}

func TestCloseFailsTheWritesThatWait(t *testing.T) {
	withSlowStore(t, func(t *testing.T, s *slowStore) {
		s.send(t.Context(), sqlstore.Finish, nil, 1, 2)
		s.Close()
		s.wantCommits(t, []uint64{1})
		storetest.WantError(t, s.errs[2], "closed")
	})
}
