package sqlstore

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/dogen/dogen/internal/testkit/fakeclock"
)

func TestEachDepthTakesOneConnectionMore(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for size, want := range map[int][]int{1: {1, 1, 1, 1, 1}, 2: {1, 1, 1, 1, 1}, 4: {2, 3, 3, 3, 3}, 20: {16, 17, 18, 19, 19}, 100: {96, 97, 98, 99, 99}} {
		room, open := NewRoom(func() int { return size }), 0
		var got []int
		for depth := range want {
			for room.Enter(ended, depth) == nil {
				open++
			}
			got = append(got, open)
		}
		if !slices.Equal(got, want) {
			t.Errorf("a pool of %d let in %v by depth, want %v", size, got, want)
		}
	}
}

func TestTheDeepestWaiterGoesFirst(t *testing.T) {
	fakeclock.Test(t, func(t *testing.T) {
		room, order := NewRoom(func() int { return 1 }), make(chan int)
		for i, depth := range []int{0, 0, 1, 0, 2} {
			go func() {
				if room.Enter(t.Context(), depth) == nil {
					order <- i
					room.Leave()
				}
			}()
			synctest.Wait()
		}
		if got, want := []int{<-order, <-order, <-order, <-order, <-order}, []int{0, 4, 2, 1, 3}; !slices.Equal(got, want) {
			t.Errorf("they entered as %v, want %v", got, want)
		}
	})
}
