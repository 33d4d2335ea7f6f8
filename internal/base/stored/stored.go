// Package stored encodes what Stackhand keeps in tags, annotations and
// parameters. Regions upgrade at different times, so every format carries a
// version, and a writer keeps the fields that it does not know.
package stored

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// Zip compresses data.
func Zip(data []byte) []byte {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(data) // a buffer takes all
	_ = zipper.Close()
	return zipped.Bytes()
}

// Unzip is the reverse of Zip. It stops at a size that nothing of ours reaches.
func Unzip(zipped []byte) ([]byte, error) {
	unzipper, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(unzipper, 16<<20))
}

// Pack encodes a value as JSON, gzip and base64. v must be one that always encodes.
func Pack(v any) string {
	raw, _ := json.Marshal(v)
	return base64.StdEncoding.EncodeToString(Zip(raw))
}

// Unpack is the reverse of Pack.
func Unpack(text string, v any) error {
	zipped, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return err
	}
	raw, err := Unzip(zipped)
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, v)
}

// Fields is the value of one of our tags: "v=1 name=value ...".
type Fields map[string]string

// ParseFields reads a tag's value.
func ParseFields(value string) Fields {
	f := Fields{"v": "1"}
	for field := range strings.FieldsSeq(value) {
		name, value, _ := strings.Cut(field, "=")
		f[name] = value
	}
	return f
}

// Set returns a tag's value with fields changed, given as name, value, name,
// value. An empty value removes the field.
func Set(value string, changes ...string) string {
	f := ParseFields(value)
	for change := range slices.Chunk(changes, 2) {
		f[change[0]] = change[1]
	}
	text := "v=" + f["v"]
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if name != "v" && f[name] != "" {
			text += " " + name + "=" + f[name]
		}
	}
	return text
}

// Clip shortens a name that is kept only for messages, so that it fits a tag.
func Clip(name string) string { return name[:min(len(name), 80)] }

// Digest is a short stand-in for text, in characters that a tag's value allows.
func Digest(text string, length int) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:])[:length]
}

// HexDigest is Digest for places where letter case tells nothing apart.
func HexDigest(text string, bytes int) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:bytes])
}
