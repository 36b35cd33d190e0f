package flow

import "sync"

// A runSet holds the ids of the runs that this process is executing. It counts each
// id, since an execution that has lost its run may overlap with a later one.
type runSet struct {
	mu  sync.Mutex
	ids map[string]int
}

func (s *runSet) add(id string) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ids == nil {
		s.ids = map[string]int{}
	}
	s.ids[id]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.ids[id]--; s.ids[id] == 0 {
			delete(s.ids, id)
		}
	}
}

func (s *runSet) has(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ids[id] > 0
}

func (s *runSet) len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.ids)
}
