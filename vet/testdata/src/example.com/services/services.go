// Package services has the interfaces that other cases implement.
package services

import (
	"context"
	"encoding/json"
)

type User struct {
	ID, Version int
	Name        string
	Tags        map[string]string
	seen        bool
}

func (u *User) SetID(id int) { u.ID = id }
func (u *User) Touch()       { u.seen = true }

func Load(data []byte, into any) error { return json.Unmarshal(data, into) }

//do:retry
type Saver interface {
	Save(ctx context.Context, user *User) error
}

//do:retry
type Creator interface {
	Create(ctx context.Context, user *User) (*User, error)
}

//do:retry
type Batcher interface {
	Batch(ctx context.Context, users []*User, counts map[string]int, user User) error
}

//do:retry
type Cache interface {
	Get(ctx context.Context, key string, into any) error
}

//do:transactional
type Poster interface {
	Post(ctx context.Context) error
}

//do:retry
type Reader interface {
	Read(ctx context.Context) error
}
