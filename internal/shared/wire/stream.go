package wire

// StreamSuffix follows the name of a method that has a stream. No method has such a
// name, so a server on which the method has no stream answers "unimplemented".
const StreamSuffix = ":stream"

// The media types of a body that holds a stream: with frames, and without.
const (
	TypeStream = "application/vnd.dogen.stream"
	TypeBytes  = "application/octet-stream"
)

// The headers that hold the arguments and the results beside a body of [TypeBytes].
const (
	HeaderArgs    = "Do-Args"
	HeaderResults = "Do-Results"
)

// DefaultMaxStream is the most bytes that a stream may have, unless an option says otherwise.
const DefaultMaxStream = 1 << 30
