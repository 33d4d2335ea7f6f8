package main

import (
	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/schema"
)

func schemaCommand(c *console) *cobra.Command {
	var options schema.Options
	cmd := &cobra.Command{
		Use:   "schema",
		Short: "Print a JSON Schema that gives editors completion for Stackhand's types",
		Long: `Print a JSON Schema (draft-07) for templates. It describes and checks the
properties of Stackhand's types, and accepts anything elsewhere.`,
		Example: "  stackhand schema > stackhand.schema.json",
		Args:    takes(0, 0),
		Run: func(*cobra.Command, []string) {
			c.encode(schema.ForTemplates(catalog.Types(), options))
		},
	}
	cmd.Flags().BoolVar(&options.NoTags, "no-tags", false,
		"check more, for templates with no short-form tags such as !Ref (JSON, for one)")
	return cmd
}
