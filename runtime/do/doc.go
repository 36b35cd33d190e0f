// Package do is what programs that use dogen call: transports for generated
// clients, options for them and for dispatchers, keys, and errors.
//
// Its promise is that a retry never runs a method twice unless its author
// allowed it, that retries never multiply, and that a failed call says whether
// it ran. Every failure that is not the method's own matches exactly one of
// [ErrNotRun] and [ErrOutcomeUnknown].
//
// [RoundTripper] and [Middleware] give the same contract to plain HTTP.
package do
