package models

// User is who pays.
type User struct{ IBAN string }
