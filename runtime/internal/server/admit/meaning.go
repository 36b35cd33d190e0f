package admit

import (
	"context"
	"math/rand/v2"

	"github.com/dogen/dogen/internal/shared/wire"
	"github.com/dogen/dogen/runtime/ledger"
)

// A form can be encoded in many ways, so it is compared by its meaning: a digest of
// its parts. But servers of every release compare a record's fingerprint with that of
// the bytes. So the record keeps that one, and a note beside it holds the meaning:
//
//	arrival               note                     the call's record
//	bytes B1, meaning M   (record, B1) holds M     claimed with B1; runs
//	B1 at an old server                            B1 matches: a replay
//	bytes B2, meaning M   (record, B2) holds M     has B1, whose note holds M: a replay
//	bytes B3, meaning N   (record, B3) holds N     has B1, whose note holds M: key reused
//
// A note is an ordinary record with no lease. It is written first, so that whoever
// finds the call's record finds the note too. Without one, the bytes decide.

func noteID(record, fingerprint ledger.Digest) ledger.Digest {
	return wire.Hash("meaning", string(record[:]), string(fingerprint[:]))
}

// noteMeaning stores the request's note, if it needs one.
func (a *Admitter) noteMeaning(ctx context.Context, r *Request) *wire.Problem {
	if r.Meaning == (ledger.Digest{}) || r.Meaning == r.Claim.Fingerprint {
		return nil
	}
	c := r.Claim
	note, err := a.ask(ctx, ledger.Claim{
		ID: noteID(c.ID, c.Fingerprint), Fingerprint: r.Meaning, Owner: rand.Uint64(),
		Chosen: c.Chosen, Caller: c.Caller, Stamp: c.Stamp, Age: c.Age,
	})
	switch {
	case err != nil:
		return a.refusal(ctx, err)
	case note.State == ledger.Taken && note.Fingerprint != r.Meaning:
		return keyReused() // a user's fingerprint may cover more than the bytes
	}
	return nil
}

// matchMeaning gives a record the request's fingerprint if both mean the same.
func (a *Admitter) matchMeaning(ctx context.Context, r *Request, record ledger.Record) (ledger.Record, error) {
	none := ledger.Digest{}
	if r.Meaning == none || record.Fingerprint == none || record.Fingerprint == r.Claim.Fingerprint || isFence(record) {
		return record, nil
	}
	if record.Fingerprint != r.Meaning {
		note, err := a.look(ctx, noteID(r.Claim.ID, record.Fingerprint))
		if err != nil || note.Fingerprint != r.Meaning {
			return record, err
		}
	}
	record.Fingerprint = r.Claim.Fingerprint
	return record, nil
}

func keyReused() *wire.Problem {
	return wire.NewProblem(wire.KeyReused, "the key was already used with other arguments")
}
