// Package flow runs durable workflows: Go functions that call other services, and
// that carry on after a crash or a restart. Such a function is an orchestrator,
// and each start of one is a run.
//
// After a crash an orchestrator runs again from the top, and the steps that it
// had finished are answered from its history. So it must be deterministic: it
// takes the time from [Now], ids from [NewID], pauses from [Sleep], goroutines
// from [All], and everything else from a stub or a [Step]. Mark it with
// //do:orchestrator, and dogen vet checks that.
//
// Each stub call is a step whose key is the same on every execution. A step's
// method should be retryable or have replay=result, since a call that was in
// flight during a crash is sent again.
//
// A run can [Wait] for an [Engine.Signal], be ended by [Engine.Cancel], take the
// [First] of several branches, start a child with [Orchestrator.Call], and
// [ContinueAsNew].
//
// When a run cannot go on (the engine is closing, or the code no longer matches
// the history), the step that finds out does not return. It ends its goroutine
// with [runtime.Goexit], which recover does not stop.
//
// Outside a run these functions do their plain job and record nothing, so a unit
// test can call an orchestrator like any other function.
//
// Histories are kept in SQLite or PostgreSQL, by DBOS Transact.
package flow
