package deep

import "time"

func Hour() int { return time.Now().Hour() }

type Clock struct{}

func (Clock) Age(t time.Time) time.Duration { return time.Since(t) }
