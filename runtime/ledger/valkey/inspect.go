package valkey

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/dogen/dogen/runtime/ledger"
)

var _ ledger.Inspector = (*Ledger)(nil)

// Status implements [ledger.Inspector]. It reads the records a few at a time, so
// the counts of a busy ledger are not those of one moment.
func (l *Ledger) Status(ctx context.Context) (ledger.Status, error) {
	status, err := l.readStatus(ctx)
	if err == nil {
		err = l.scan(ctx, status.Now, func(e ledger.Entry) {
			if ledger.IsFence(e.Fingerprint) {
				status.Fences++
			} else {
				status.Counts[e.State]++
			}
			if status.Oldest.IsZero() || e.Date.Before(status.Oldest) {
				status.Oldest = e.Date
			}
		})
	}
	return status, l.core.WrapError(ctx, err)
}

// Leased implements [ledger.Inspector]. It reads every record.
func (l *Ledger) Leased(ctx context.Context, limit int) ([]ledger.Entry, error) {
	var entries []ledger.Entry
	status, err := l.readStatus(ctx)
	if err == nil {
		err = l.scan(ctx, status.Now, func(e ledger.Entry) {
			if (e.State == ledger.Running || e.State == ledger.Abandoned) && !ledger.IsFence(e.Fingerprint) {
				entries = append(entries, e)
			}
		})
	}
	slices.SortFunc(entries, func(a, b ledger.Entry) int { return a.Date.Compare(b.Date) })
	return entries[:min(len(entries), max(limit, 0))], l.core.WrapError(ctx, err)
}

// Lookup implements [ledger.Inspector].
func (l *Ledger) Lookup(ctx context.Context, id ledger.Digest) (ledger.Entry, error) {
	ctx, cancel := l.core.WithTimeout(ctx)
	defer cancel()
	text, err := l.client.Do(ctx, l.client.B().Hget().Key(recordsKey).Field(string(id[:])).Build()).ToString()
	status, statusErr := l.readStatus(ctx)
	if valkey.IsValkeyNil(err) || statusErr != nil {
		return ledger.Entry{}, l.core.WrapError(ctx, statusErr)
	}
	var e ledger.Entry
	if err == nil {
		e, err = newEntry(id, text, status.Now)
	}
	return e, l.core.WrapError(ctx, err)
}

// readStatus returns the part of the status that is not about records.
func (l *Ledger) readStatus(ctx context.Context) (ledger.Status, error) {
	r, err := l.run(ctx, "status")
	if err != nil {
		return ledger.Status{}, err
	}
	random, randomErr := r.answers[0].ToInt64()
	chosen, chosenErr := r.answers[1].ToInt64()
	return ledger.Status{
		Format: format, Now: time.UnixMicro(r.now), Counts: map[ledger.State]int{},
		RandomHorizon: time.UnixMicro(random), ChosenHorizon: time.UnixMicro(chosen),
	}, errors.Join(randomErr, chosenErr)
}

// scan calls visit once with each record.
func (l *Ledger) scan(ctx context.Context, now time.Time, visit func(ledger.Entry)) error {
	visited := map[ledger.Digest]bool{} // HSCAN may return a field twice
	for cursor := uint64(0); ; {
		page, err := l.client.Do(ctx, l.client.B().Hscan().Key(recordsKey).Cursor(cursor).Count(200).Build()).AsScanEntry()
		if err != nil {
			return err
		}
		for pair := range slices.Chunk(page.Elements, 2) {
			var id ledger.Digest
			if copy(id[:], pair[0]); len(pair[0]) != len(id) || visited[id] {
				continue
			}
			visited[id] = true
			e, err := newEntry(id, pair[1], now)
			if err != nil {
				return err
			}
			visit(e)
		}
		if cursor = page.Cursor; cursor == 0 {
			return nil
		}
	}
}

func newEntry(id ledger.Digest, text string, now time.Time) (ledger.Entry, error) {
	r, err := decodeRecord(text)
	e := ledger.Entry{ID: id, Chosen: r.chosen, Date: r.date, Label: r.label}
	e.Record, _ = ledger.Claim{Owner: ^r.Owner}.Decide(r.Stored, now)
	e.Now = now
	return e, err
}
