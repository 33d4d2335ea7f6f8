package release

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const twoFunctions = `Parameters: {Architecture: {Type: String}}
Resources:
  A: {Type: AWS::Serverless::Function, Properties: {CodeUri: functions/a, Role: r}}
  B: {Type: AWS::Serverless::Function, Properties: {CodeUri: functions/b, Role: r}}
`

func program(machine elf.Machine, content string) *fstest.MapFile {
	header := elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(machine), Version: 1}
	data, _ := binary.Append(nil, binary.LittleEndian, header)
	return &fstest.MapFile{Data: append(data, content...)}
}

func TestZipHoldsAnExecutableBootstrap(t *testing.T) {
	data, err := Zip([]byte("program"))
	require.NoError(t, err)
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	content, err := fs.ReadFile(archive, "bootstrap")
	require.NoError(t, err)
	assert.Equal(t, "program", string(content))
	assert.Equal(t, fs.FileMode(0o755), archive.File[0].Mode())
	assert.Equal(t, 1980, archive.File[0].Modified.Year())
}

func TestAnUpgradeChangesOnlyTheKeysOfWhatChanged(t *testing.T) {
	built := fstest.MapFS{"a/bootstrap": program(elf.EM_X86_64, "a"), "b/bootstrap": program(elf.EM_X86_64, "b")}
	before, err := New([]byte(twoFunctions), built)
	require.NoError(t, err)
	built["b/bootstrap"] = program(elf.EM_X86_64, "b2")
	after, err := New([]byte(twoFunctions), built)
	require.NoError(t, err)

	assert.Equal(t, before.Functions[0].Key, after.Functions[0].Key)
	assert.NotEqual(t, before.Functions[1].Key, after.Functions[1].Key)
	assert.NotEqual(t, before.Template.Key, after.Template.Key)
	assert.Contains(t, string(after.Template.Body), after.Functions[1].Key)
	assert.Contains(t, string(after.Template.Body), "AllowedValues: [x86_64]")
}

func TestABadBuildIsRefused(t *testing.T) {
	for want, built := range map[string]fstest.MapFS{
		"there is no <function>/bootstrap": {},
		"b has not been built":             {"a/bootstrap": program(elf.EM_AARCH64, "")},
		"not a program that Lambda can":    {"a/bootstrap": program(elf.EM_RISCV, "")},
		"b was built for x86_64": {
			"a/bootstrap": program(elf.EM_AARCH64, ""),
			"b/bootstrap": program(elf.EM_X86_64, ""),
		},
	} {
		_, err := New([]byte(twoFunctions), built)
		assert.ErrorContains(t, err, want)
	}
}

func TestBucketsAreChecked(t *testing.T) {
	assert.NoError(t, Buckets{Prefix: "acme", Regions: []string{"us-gov-west-1", "eu-west-1"}}.Check())
	assert.ErrorContains(t, Buckets{Prefix: "acme"}.Check(), "REGIONS=")
	assert.ErrorContains(t, Buckets{Prefix: "s3://acme", Regions: []string{"eu-west-1"}}.Check(), "BUCKET_PREFIX")
	assert.ErrorContains(t, Buckets{Prefix: "acme", Regions: []string{"eu-west-1a"}}.Check(), "not a Region")
}

func TestDistSumsEveryFile(t *testing.T) {
	built := fstest.MapFS{
		"command/darwin_arm64/stackhand": {},
		"functions/amd64/a/bootstrap":    program(elf.EM_X86_64, ""),
		"functions/arm64/a/bootstrap":    program(elf.EM_AARCH64, ""),
	}
	files, err := Dist(built, "v1", nil)
	require.NoError(t, err)
	names := slices.Sorted(maps.Keys(files))
	assert.Equal(t, []string{
		"SHA256SUMS",
		"stackhand-a_v1_arm64.zip",
		"stackhand-a_v1_x86_64.zip",
		"stackhand_v1_darwin_arm64.tar.gz",
	}, names)
	for _, name := range names[1:] {
		assert.Contains(t, string(files["SHA256SUMS"]), fmt.Sprintf("%x  %s\n", sha256.Sum256(files[name]), name))
	}

	_, err = Dist(built, "release/1", nil)
	assert.ErrorContains(t, err, "VERSION")
	_, err = Dist(fstest.MapFS{}, "v1", nil)
	assert.ErrorContains(t, err, "run make dist")
}
