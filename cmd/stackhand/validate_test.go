package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const module = `Resources:
  Bucket: {Type: "AWS::S3::Bucket"}
  Module:
    Type: Custom::RegisterType
    Properties:
      ServiceToken: !ImportValue stackhand-registry
      Kind: MODULE
      TypeName: Acme::S3::Bucket::MODULE
      SchemaHandlerPackage: !Sub s3://${Bucket}/module.zip
`

func TestValidateGivesFileAndLine(t *testing.T) {
	path := file(t, module+`      Verison: 1.10
      AllowDowngrade: maybe
  Other: {Type: "Custom::RegisterTypes"}
`)
	const want = `F:10: warning: Module.Verison: ` +
		`YAML may read 1.10 as a number or a boolean and change it; put it in quotes
F:10: error: Module.Verison: is not a known property; did you mean Version?
F:11: error: Module.AllowDowngrade: "maybe" is not one of false, true
F:12: warning: Other: Custom::RegisterTypes is not one of Stackhand's types; did you mean RegisterType?
`
	assert.Equal(t, strings.ReplaceAll(want, "F:", path+":"), stackhand(t, exitFailed, "validate", path))

	result := decoded[validation](t, stackhand(t, exitFailed, "validate", path, "-o", "json"))
	assert.Len(t, result.Files[0].Findings, 4)
}

func TestFilesFromWindowsAreRead(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(module, ""), "\x00") + "\x00"
	for _, content := range []string{"\ufeff" + strings.ReplaceAll(module, "\n", "\r\n"), utf16} {
		assert.Contains(t, stackhand(t, exitOK, "validate", file(t, content)), "1 Stackhand resource, valid")
	}
}
