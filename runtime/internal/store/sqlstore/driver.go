package sqlstore

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
)

// ErrDriver means that a user's *sql.DB has a driver which the store cannot use.
var ErrDriver = errors.New("the *sql.DB has the wrong driver")

// Raw calls f with the driver's own connection, seen through the wrappers that
// tracing libraries put around it.
func Raw[C any](conn *sql.Conn, f func(C) error) error {
	return conn.Raw(func(inner any) error {
		for {
			switch c := inner.(type) {
			case C:
				return f(c)
			case interface{ Unwrap() driver.Conn }:
				inner = c.Unwrap()
			case interface{ Raw() driver.Conn }:
				inner = c.Raw()
			default:
				return fmt.Errorf("%w, whose connections are %T", ErrDriver, inner)
			}
		}
	})
}
