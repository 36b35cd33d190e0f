package simulation

import "slices"

// A fault is something that the world does to dogen.
type fault string

const (
	none fault = ""

	refused      fault = "connection refused"
	lostRequest  fault = "request lost"
	slowRequest  fault = "request slow"
	lateRequest  fault = "request delivered after its link broke"
	cutLink      fault = "link cut while serving"
	lostReply    fault = "reply lost"
	slowReply    fault = "reply slow"
	gatewayError fault = "reply replaced by a proxy's 502"
	repeated     fault = "request repeated by a proxy"

	failsBefore fault = "store fails before applying"
	failsAfter  fault = "store fails after applying"
	appliesLate fault = "store fails, and applies later"
	appliesTwo  fault = "store's driver sends twice"
	slowStore   fault = "store slow"

	crashes   fault = "server crashes"
	shutsDown fault = "server shuts down"
	pauses    fault = "server pauses"
	storeDown fault = "store out of a server's reach"

	triesAgain     fault = "method says TryAgain"
	runsLong       fault = "method outlasts its lease"
	waitsOnContext fault = "method waits on its context"
	declines       fault = "method returns a declared error"
	fails          fault = "method returns another error"
	panics         fault = "method panics"

	cancels     fault = "caller cancels"
	hasDeadline fault = "caller has a deadline"
	impatient   fault = "caller has an attempt timeout"
	otherArgs   fault = "caller changes the arguments"
	clockFast   fault = "caller's clock jumps ahead"
	clockSlow   fault = "caller's clock jumps back"
)

var (
	linkFaults    = []fault{refused, lostRequest, slowRequest, lateRequest, cutLink, lostReply, slowReply, gatewayError, repeated}
	storeFaults   = []fault{failsBefore, failsAfter, appliesLate, appliesTwo, slowStore}
	processFaults = []fault{crashes, shutsDown, pauses, storeDown}
	methodFaults  = []fault{triesAgain, runsLong, waitsOnContext, declines, fails, panics}
	callerFaults  = []fault{cancels, hasDeadline, impatient, otherArgs, clockFast, clockSlow}
	allFaults     = slices.Concat(linkFaults, storeFaults, processFaults, methodFaults, callerFaults)
)

// drawOdds gives each fault its odds in this world. Some are off and some are
// common, since one even mixture would seldom line several of a kind up.
func (w *world) drawOdds() {
	w.odds = map[fault]float64{}
	for _, f := range allFaults {
		w.odds[f] = pick(w, 0, 0.01, 0.04, 0.11)
	}
	for _, f := range processFaults {
		w.odds[f] *= 2
	}
}

// draw returns one of the faults, or none, and counts it. k may be nil.
func (w *world) draw(k *key, faults []fault) fault {
	if w.faultsStopped {
		return none
	}
	x := w.rand.Float64()
	for _, f := range faults {
		if x -= w.odds[f]; x < 0 {
			w.seen[string(f)]++
			w.note(k, "fault: %s", f)
			return f
		}
	}
	return none
}
