package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/pflag"
)

// A count is the value of a flag that is a number of rows.
type count int

// maxCount leaves room to add two counts in an int of 32 bits.
const maxCount = 1_000_000_000

func countFlag(flags *pflag.FlagSet, name string, value int, usage string) *int {
	flags.Var((*count)(&value), name, usage)
	return &value
}

func (c *count) String() string { return strconv.Itoa(int(*c)) }

func (*count) Type() string { return "int" }

func (c *count) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > maxCount {
		return fmt.Errorf("must be an integer from 0 to %d", maxCount)
	}
	*c = count(n)
	return nil
}
