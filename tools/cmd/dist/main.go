// Command dist packs the command and the functions. It is run by make dist.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stackhand/stackhand/tools/internal/command"
	"github.com/stackhand/stackhand/tools/release"
)

func main() {
	built := flag.String("built", "build/.dist", "the folder that holds command/ and functions/")
	out := flag.String("out", "dist", "the folder to write")
	version := flag.String("version", "", "the version in the files' names")
	command.Main("dist", func(context.Context) error {
		license, err := os.ReadFile("LICENSE")
		if err != nil {
			return err
		}
		files, err := release.Dist(os.DirFS(*built), *version, license)
		if err != nil {
			return err
		}
		if err := os.MkdirAll(*out, 0o755); err != nil {
			return err
		}
		for name, body := range files {
			if err := os.WriteFile(filepath.Join(*out, name), body, 0o644); err != nil {
				return err
			}
		}
		fmt.Printf("In %s:\n%s", *out, files["SHA256SUMS"])
		return nil
	})
}
