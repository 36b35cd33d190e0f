package templates

import "embed"

// Starter holds, under internal/wallet, the service that dogen init copies. It is
// a real package, so it is compiled and tested here. Its stub is left out, since
// that depends on the copy's name.
//
//go:embed internal/wallet/wallet.go internal/wallet/account.go internal/wallet/wallet_test.go internal/wallet/server/main.go
var Starter embed.FS
