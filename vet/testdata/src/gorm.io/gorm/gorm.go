package gorm

import "context"

type DB struct{}

func (db *DB) WithContext(context.Context) *DB { return db }
func (db *DB) Delete(any, ...any) *DB          { return db }
