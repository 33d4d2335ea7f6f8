// Package seeded runs property tests on the same cases every time.
package seeded

import (
	"flag"
	"os"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// Check is rapid.Check with a fixed seed and a number of cases: a fifth of it
// under -short, and SEEDS times as many if that variable is set. It sets rapid's
// flags, so tests that use it must not be parallel.
func Check(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	if n, err := strconv.Atoi(os.Getenv("SEEDS")); err == nil {
		cases *= n
	} else if testing.Short() {
		cases /= 5
	}
	flags := map[string]string{
		"rapid.seed":       "1",
		"rapid.checks":     strconv.Itoa(cases),
		"rapid.nofailfile": "true",
	}
	for name, value := range flags {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}
