package service

import "io"

// Streams are the streams of one call, with their Go types erased.
type Streams struct {
	In  io.Reader
	Out Out
}

// Out points to the variable that holds a result stream. At most one field is set.
type Out struct {
	Bytes *io.ReadCloser
	Items Items
}

// Items points to an iter.Seq2. Its items are passed as pointers.
type Items interface {
	// Each ranges over the sequence until yield returns false, and returns its first error.
	Each(yield func(item any) bool) error
	// Set makes the sequence range over what a source gives.
	Set(ItemSource)
}

// An ItemSource is the caller's end of a stream of items.
type ItemSource interface {
	// Begin returns an error unless this is the first time.
	Begin() error
	// Next fills in an item. Without one it returns an error, unless the stream is whole.
	Next(item any) (bool, error)
	Close() error
}
