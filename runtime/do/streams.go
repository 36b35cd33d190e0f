package do

import (
	"github.com/dogen/dogen/internal/shared/policy"
	"github.com/dogen/dogen/runtime/internal/config"
	"github.com/dogen/dogen/runtime/internal/stream"
)

// ErrStreamCut means that a stream stopped before its end. A method gets it from the
// Read of an upload. A caller gets it from a result stream, in an [*Error] that also
// matches [ErrOutcomeUnknown]. It never matches [io.EOF] or [io.ErrUnexpectedEOF].
var ErrStreamCut = stream.ErrCut

// MaxStreamBytes bounds each upload, and each result stream of bytes. The default is
// 1 GiB, and [math.MaxInt64] lifts the limit. A stream of items may go on for ever, and
// [MaxReplyBytes] bounds each item.
func MaxStreamBytes(n int64) Option {
	return bothSides(func(c *config.Common) {
		c.MaxStream = n
		c.Check(policy.CheckPositive("do.MaxStreamBytes", n))
	})
}
