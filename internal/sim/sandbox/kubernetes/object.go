package kubernetes

import (
	"encoding/json"
	"net/http"
	"path"
	"strconv"
	"sync"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

const (
	maxDataBytes       = 1 << 20
	maxAnnotationBytes = 256 << 10
)

const kubeSystem = "kube-system"

// store holds the objects of one cluster.
type store map[objectKey]*object

// objectKey has no namespace for an object of the whole cluster.
type objectKey struct{ resource, namespace, name string }

func (k objectKey) String() string { return path.Join(k.resource, k.namespace, k.name) }

// object has the members that the sandbox reads, of any kind that it serves.
type object struct {
	Metadata struct {
		ResourceVersion string
		Annotations     map[string]string
	}

	Data       map[string]string // of a ConfigMap
	BinaryData map[string][]byte

	Rules []rule // of a Role

	Subjects []subject // of a RoleBinding
	RoleRef  struct{ Kind, Name string }

	Preconditions struct{ ResourceVersion string } // of DeleteOptions

	raw       []byte
	asAWSAuth func() awsAuth // reads Data on first use
}

func parseObject(raw []byte) (*object, error) {
	o := &object{raw: raw}
	o.asAWSAuth = sync.OnceValue(func() awsAuth { return parseAWSAuth(o.Data) })
	err := json.Unmarshal(raw, o)
	return o, err
}

// version is empty for an object that does not exist.
func (o *object) version() string {
	if o == nil {
		return ""
	}
	return o.Metadata.ResourceVersion
}

// serve carries out a request that has been authorized.
func (n store) serve(req *core.Request, in *Input) (*object, error) {
	if in.Verb == "list" {
		return n.list(in)
	}
	current := n[in.key()]
	if current == nil && in.Verb != "patch" {
		return nil, statusError(http.StatusNotFound, "%s %q not found", in.Resource, in.Name)
	}
	if in.Verb == "get" {
		return current, nil
	}
	sent, err := parseObject(in.body)
	if err != nil {
		return nil, statusError(http.StatusBadRequest, "%v", err)
	}
	// Without a version, a write is blind, as on a real server.
	expected := sent.Metadata.ResourceVersion + sent.Preconditions.ResourceVersion
	if expected != "" && expected != current.version() {
		return nil, statusError(http.StatusConflict,
			"Operation cannot be fulfilled on %s %q: the object has been modified", in.Resource, in.Name)
	}
	if in.Verb == "delete" {
		delete(n, in.key())
		return current, nil
	}
	if sent.tooLarge() {
		return nil, statusError(http.StatusUnprocessableEntity, "%s is invalid: Too long", in.key())
	}
	layers := []*object{sent}
	if in.Verb == "patch" && current != nil {
		layers = []*object{current, sent}
	}
	stored, err := merge(layers, req.NextSerial())
	n[in.key()] = stored
	return stored, err
}

func (o *object) tooLarge() bool {
	return size(o.Data)+size(o.BinaryData) > maxDataBytes || size(o.Metadata.Annotations) > maxAnnotationBytes
}

func size[V ~string | ~[]byte](entries map[string]V) int {
	total := 0
	for key, value := range entries {
		total += len(key) + len(value)
	}
	return total
}

// merge lays objects over each other, member by member at the top and in
// metadata, and gives the result a new version.
func merge(layers []*object, version int) (*object, error) {
	var members, metadata map[string]json.RawMessage
	for _, layer := range layers {
		_ = json.Unmarshal(layer.raw, &members) // it has parsed before
		_ = json.Unmarshal(members["metadata"], &metadata)
	}
	metadata = core.With(metadata, "resourceVersion", json.RawMessage(strconv.Quote(strconv.Itoa(version))))
	members["metadata"], _ = json.Marshal(metadata)
	raw, _ := json.Marshal(members)
	return parseObject(raw)
}
