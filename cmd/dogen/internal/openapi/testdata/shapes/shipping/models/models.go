package models

// User is who receives.
type User struct {
	// Floor may be below ground.
	Floor int8
}
