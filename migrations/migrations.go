// Package migrations holds the archive's schema as numbered SQL files.
package migrations

import "embed"

// Files holds the migrations, in goose's format.
//
//go:embed *.sql
var Files embed.FS

// Latest is the number of the last migration.
const Latest = 1
