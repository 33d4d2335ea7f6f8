package yamlfile

import (
	"bytes"
	"encoding/json"

	"go.yaml.in/yaml/v3"
)

// jsonReader makes nodes of valid JSON. YAML's parser refuses some of that (the escape \/, surrogate
// pairs, long keys, a line break before a colon) and takes some characters in strings for line breaks.
type jsonReader struct {
	source  []byte
	decoder *json.Decoder
	// offset is the end of the last token, and line is its line.
	offset int64
	line   int
}

func parseJSON(source []byte) *yaml.Node {
	r := jsonReader{source: source, decoder: json.NewDecoder(bytes.NewReader(source)), line: 1}
	r.decoder.UseNumber()
	return r.node()
}

// next returns a token, and its text with what separates it from the one before.
func (r *jsonReader) next() (json.Token, []byte) {
	token, _ := r.decoder.Token() // the source is valid
	text := r.source[r.offset:r.decoder.InputOffset()]
	r.offset = r.decoder.InputOffset()
	r.line += bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte("\r")) - bytes.Count(text, []byte("\r\n"))
	return token, text
}

func (r *jsonReader) node() *yaml.Node {
	token, text := r.next()
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for r.decoder.More() {
			node.Content = append(node.Content, r.node())
		}
		r.next() // the closing bracket
	case string:
		node.Style = yaml.DoubleQuotedStyle
		node.Value = token
	default:
		node.Value = string(bytes.TrimLeft(text, ",: \t\r\n"))
	}
	node.Tag = node.ShortTag()
	return node
}
