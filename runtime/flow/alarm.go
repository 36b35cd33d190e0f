package flow

// An alarm is a row that names a delayed run. When the run begins, it removes the row
// and calls the object's Alarm method in one transaction, under the object's lock. A
// run that finds no row of its own does nothing. So an alarm commits once, and one
// that was replaced or cleared never fires, even if its run had begun.

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/dogen/dogen/runtime/do"
	"github.com/dogen/dogen/runtime/internal/callerr"
	"github.com/dogen/dogen/runtime/internal/scope"
	"github.com/dogen/dogen/runtime/internal/server"
	"github.com/dogen/dogen/runtime/internal/server/dispatch"
)

// An Alarmer is a named object that can have an alarm. Implement it on the object's
// type, and leave it out of the //do:object interface, so that no caller can reach it.
type Alarmer interface {
	// Alarm is called at the time given to [SetAlarm], as a //do:transactional method
	// is. It may set the next alarm. If it returns an error or panics, its writes are
	// rolled back, and it is called again after a pause that doubles up to 5 minutes,
	// until it succeeds or the alarm is replaced or cleared.
	Alarm(ctx context.Context) error
}

// RegisterAlarms lets the objects that a dispatcher serves call [SetAlarm], and has e
// fire their alarms through that dispatcher. The engine must be opened on the database
// of the dispatcher's ledger. Call it before the dispatcher serves, and before
// [Engine.Launch]. It panics as [Register] does, or if the dispatcher serves no objects
// with a //do:transactional method.
func RegisterAlarms(e *Engine, objects *do.Dispatcher) {
	d := (*dispatch.Dispatcher)(objects)
	k := &alarmKeeper{backend: e.backend, server: d.Server()}
	var err error
	if k.service, err = d.KeepAlarms(k); err != nil {
		panic("flow.RegisterAlarms: " + err.Error())
	}
	k.runs = Register(e, "alarm:"+k.service, k.run)
}

// SetAlarm sets the alarm of the object whose //do:transactional method was given ctx,
// in that method's transaction. It replaces any alarm that the object has. The object
// must be an [Alarmer]. A time that has passed means as soon as possible.
func SetAlarm(ctx context.Context, at time.Time) error {
	return withAlarm(ctx, "flow.SetAlarm", func(k *alarmKeeper, tx *sql.Tx, a storedAlarm) error {
		if at.IsZero() {
			return errors.New("the time is zero; to remove an alarm, call flow.ClearAlarm")
		}
		if instance := scope.From(ctx).Turn.Instance; instance != nil { // nil inside the open function
			if _, err := asAlarmer(instance); err != nil {
				return err
			}
		}
		if err := k.backend.deleteAlarm(ctx, tx, a); err != nil {
			return err
		}
		a.run, a.at = "alarm:"+rand.Text(), at.UTC()
		if err := k.runs.startIn(ctx, tx, a.run, alarmInput{a.object, a.at}, a.at); err != nil {
			return err
		}
		return k.backend.insertAlarm(ctx, tx, a)
	})
}

// ClearAlarm removes the object's alarm, if it has one. See [SetAlarm] for ctx.
func ClearAlarm(ctx context.Context) error {
	return withAlarm(ctx, "flow.ClearAlarm", func(k *alarmKeeper, tx *sql.Tx, a storedAlarm) error {
		return k.backend.deleteAlarm(ctx, tx, a)
	})
}

// GetAlarm returns the time of the object's alarm, to the millisecond. It is zero if
// there is none, as inside [Alarmer.Alarm] until that sets the next. See [SetAlarm] for ctx.
func GetAlarm(ctx context.Context) (at time.Time, err error) {
	err = withAlarm(ctx, "flow.GetAlarm", func(k *alarmKeeper, tx *sql.Tx, a storedAlarm) error {
		err := k.backend.loadAlarm(ctx, tx, &a)
		at = a.at
		return err
	})
	return at, err
}

// withAlarm calls fn with what ctx says of the object that is being served.
func withAlarm(ctx context.Context, what string, fn func(*alarmKeeper, *sql.Tx, storedAlarm) error) error {
	turn := scope.From(ctx).Turn
	if turn == nil {
		return errors.New(what + ": the context is not that of a named object's method")
	}
	k, ok := turn.Alarms.(*alarmKeeper)
	if !ok {
		return errors.New(what + ": the object's dispatcher has no alarms; give it to flow.RegisterAlarms")
	}
	tx, err := k.runs.program.engine.methodTx(ctx)
	if err == nil {
		err = fn(k, tx, storedAlarm{service: k.service, object: url.PathEscape(turn.Name)})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

func asAlarmer(instance any) (Alarmer, error) {
	alarmer, ok := instance.(Alarmer)
	if !ok {
		return nil, fmt.Errorf("the object, a %T, has no method Alarm(context.Context) error", instance)
	}
	return alarmer, nil
}

// An alarmKeeper keeps the alarms of one service's objects.
type alarmKeeper struct {
	service string
	backend *backend
	server  *server.Server
	runs    *Orchestrator[alarmInput, struct{}]
}

// An alarmInput is stored with each run.
type alarmInput struct {
	Object string    `json:"object"` // as in [storedAlarm]
	At     time.Time `json:"at"`
}

// run is the orchestrator of an alarm.
func (k *alarmKeeper) run(ctx context.Context, in alarmInput) (struct{}, error) {
	b := branchOf(ctx)
	// The database's clock may be ahead of the one that set the alarm.
	if early := in.At.Sub(Now(ctx)); early > 0 {
		if err := Sleep(ctx, early); err != nil {
			return struct{}{}, err
		}
	}
	a := storedAlarm{service: k.service, object: in.Object, run: b.execution.id}
	// As a call it gets a step's pauses, and the history says why each try failed.
	return struct{}{}, b.Call(ctx, &scope.Call{
		Service: k.service, Object: in.Object, Method: "Alarm", Body: []byte("{}"),
		Errors: func() []callerr.Declaration { return nil },
		Send: func(ctx context.Context, _ string, _ time.Time, _ []any) scope.Sent {
			return scope.Sent{Reply: []byte("{}"), Err: k.fire(ctx, a), Transient: true}
		},
	})
}

// fire calls the object's Alarm method, unless a.run is no longer its alarm.
func (k *alarmKeeper) fire(ctx context.Context, a storedAlarm) error {
	// This first look spares opening an object that may be gone.
	current := storedAlarm{service: a.service, object: a.object}
	if err := k.backend.loadAlarm(ctx, k.backend.db, &current); err != nil || current.run != a.run {
		return err
	}
	name, err := url.PathUnescape(a.object)
	if err != nil {
		return err
	}
	return k.server.Alarm(ctx, k.service, name, func(ctx context.Context, instance any) error {
		tx, err := k.runs.program.engine.methodTx(ctx)
		if err != nil {
			return err
		}
		if taken, err := k.backend.takeAlarm(ctx, tx, a); !taken {
			return err
		}
		alarmer, err := asAlarmer(instance)
		if err != nil {
			return err
		}
		return alarmer.Alarm(ctx)
	})
}
