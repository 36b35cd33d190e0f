package do

import (
	"fmt"
	"net/http"

	"github.com/dogen/dogen/runtime/internal/httpwire"
	"github.com/dogen/dogen/runtime/internal/server"
)

// AuthChallenge sets the WWW-Authenticate header of the 401 that a caller gets when
// [WithCaller] refuses it, such as `Basic realm="shop"`. The default is "Bearer".
func AuthChallenge(challenge string) HandlerOption {
	return handlerOption{func(c *server.Config) {
		c.AuthChallenge = challenge
		if err := httpwire.CheckHeader(http.Header{"WWW-Authenticate": {challenge}}); err != nil {
			c.Check(fmt.Errorf("do.AuthChallenge: %w", err))
		}
	}}
}
