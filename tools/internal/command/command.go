// Package command is what the tools' main functions share.
package command

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

// Main parses the flags, runs a tool and exits. A signal only cancels the
// context, however often it comes: make passes on the one that the terminal sent.
func Main(name string, run func(context.Context) error) {
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "%s: %q is not a flag: see -help\n", name, flag.Arg(0))
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

// List splits a flag's value at commas and spaces.
func List(value string) []string { return strings.Fields(strings.ReplaceAll(value, ",", " ")) }
