// Package overloadtest floods a server process with large calls, under a cap on its memory.
package overloadtest
