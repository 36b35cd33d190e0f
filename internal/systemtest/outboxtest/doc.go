// Package outboxtest tests the runs, signals and alarms that a transactional method
// stores, with a ledger and an engine on one database, and under kills.
package outboxtest
