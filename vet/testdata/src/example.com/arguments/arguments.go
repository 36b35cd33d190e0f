package arguments

import (
	"context"
	"database/sql"
	"encoding/json"
	"maps"
	"strings"
	"time"

	"example.com/bank"
	"example.com/services"
)

type (
	ctx  = context.Context
	user = services.User
)

var (
	db     *sql.DB
	data   []byte
	nextID func() int
)

type direct struct{}

func (direct) Save(_ ctx, u *user) error { // want Save:"mutations"
	if u.ID == 0 {
		u.ID = nextID() // want `^services.Saver.Save writes to its argument \(u.ID\), but is given a copy, so the caller will not see the change; return the value as a result$`
	}
	u.Version++ // one finding for an argument is enough
	return nil
}

func (direct) Get(_ ctx, _ string, into any) error { // want Get:"mutations"
	return json.Unmarshal(data, into) // want `\(into, through json.Unmarshal\)`
}

func (direct) Batch(_ ctx, users []*user, counts map[string]int, byValue user) error { // want Batch:"mutations"
	for _, u := range users {
		u.SetID(1) // want `\(users, through services.User.SetID\)`
	}
	counts["saved"] = len(users) // want `\(counts\)`
	byValue.Tags["saved"] = ""   // want `\(byValue.Tags\)`
	return nil
}

type indirect struct{}

func (indirect) Save(_ ctx, u *user) error { // want Save:"mutations" Save:"effects"
	return db.QueryRow("").Scan(new(int), &u.ID) // want `\(u.ID, through sql.Row.Scan\)`
}

func (indirect) Get(_ ctx, _ string, into any) error { // want Get:"mutations"
	return services.Load(data, into) // want `through services.Load -> json.Unmarshal`
}

type copied struct{}

func (copied) Batch(_ ctx, users []*user, counts map[string]int, byValue user) error { // want Batch:"mutations"
	(*user).SetID(users[0], 1)                // want `\(users, through services.User.SetID\)`
	maps.Copy(counts, map[string]int{"a": 1}) // want `\(counts, through maps.Copy\)`
	maps.Copy(map[string]string{}, byValue.Tags)
	return nil
}

type narrowed struct{}

func (narrowed) Get(_ ctx, _ string, into any) error { // want Get:"mutations"
	switch into := into.(type) {
	case *user:
		*into = user{} // want `\(into\)`
	}
	return nil
}

type innocent struct{}

func (innocent) Save(_ ctx, u *user) error { // want Save:"mutations"
	u.Name = strings.TrimSpace(u.Name)
	if u.Version == 0 {
		u.Version = 1
	}
	u.Touch()
	stored := *u
	stored.ID = nextID()
	json.Unmarshal(data, &stored)
	json.Marshal(u)
	u = &stored
	u.Version++
	return nil
}

func (innocent) Create(_ ctx, u *user) (*user, error) { // want Create:"mutations"
	u.ID = nextID()
	return u, nil
}

func (innocent) Batch(_ ctx, _ []*user, counts map[string]int, byValue user) error { // want Batch:"mutations"
	byValue.ID = nextID()
	counts["scratch"] = 1
	_, err := json.Marshal(counts)
	return err
}

// A client fills the argument before it is sent.
type client struct{ stub services.Saver }

func (c client) Save(ctx ctx, u *user) error { // want Save:"mutations" Save:"calls"
	u.ID = nextID()
	return c.stub.Save(ctx, u)
}

type cents struct{ n int }

func typeArguments() {
	bank.NewStoreClient[chan int]() // want `^bank.Store.Put: parameter value: it holds a chan int, and a channel cannot be sent`
	bank.NewStoreClient[[]cents]()  // want `it holds a cents, of which JSON would send nothing`
	bank.NewStoreClient[*user]()    // want `user.seen will not be sent`
	bank.NewStoreClient[time.Time]()
}

func passedOn[T any]() { bank.NewStoreClient[T]() }
