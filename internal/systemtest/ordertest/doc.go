// Package ordertest takes orders through an orchestrator while its worker processes
// are killed and PostgreSQL is restarted, and checks that each effect happens once.
package ordertest
