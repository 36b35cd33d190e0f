package mysql

import (
	"errors"
	"net/url"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// parseDSN reads the driver's own form, or a URL. Its errors quote no part of a bad
// DSN, since any part may be the password.
func parseDSN(dsn string) (*mysql.Config, error) {
	var user *url.Userinfo
	if strings.HasPrefix(dsn, "mysql://") {
		u, err := url.Parse(dsn)
		if err != nil || strings.Contains(u.RawQuery+u.Fragment, "@") {
			return nil, errors.New("cannot parse the DSN: it is not of the form mysql://user:password@host:port/database, with special characters escaped")
		}
		user, dsn = u.User, "tcp("+u.Host+")/"+strings.TrimPrefix(u.EscapedPath(), "/")+"?"+u.Query().Encode()
	}
	config, err := mysql.ParseDSN(dsn)
	switch {
	case err != nil || strings.Contains(config.DBName, "@"):
		return nil, errors.New("cannot parse the DSN: it is not of the form user:password@tcp(host:port)/database, or a parameter has a bad value")
	case config.DBName == "":
		return nil, errors.New("the DSN names no database")
	case user != nil:
		config.User = user.Username()
		config.Passwd, _ = user.Password()
	}
	return config, nil
}
