// Command generate writes the transform-free template. It is run by make generate.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/stackhand/stackhand/tools/flatten"
	"github.com/stackhand/stackhand/tools/internal/command"
)

func main() {
	check := flag.Bool("check", false, "write nothing, and fail if the template is out of date")
	command.Main("generate", func(context.Context) error {
		source, err := os.ReadFile(flatten.Source)
		if err != nil {
			return err
		}
		want, err := flatten.Template(source, flatten.Code{})
		if err != nil {
			return err
		}
		if !*check {
			return os.WriteFile(flatten.Generated, want, 0o644)
		}
		if got, _ := os.ReadFile(flatten.Generated); !bytes.Equal(got, want) {
			return fmt.Errorf("%s does not match %s: run make generate", flatten.Generated, flatten.Source)
		}
		return nil
	})
}
