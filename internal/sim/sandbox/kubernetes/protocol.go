package kubernetes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/eks"
	"github.com/stackhand/stackhand/internal/sim/sandbox/wire"
)

// Input is the input of a call to a cluster.
type Input struct {
	Cluster, Verb, Resource, Name string

	request *http.Request
	apiPath string // the path without the cluster's endpoint
	body    []byte
}

// key is where a namespace keeps the object.
func (in *Input) key() string { return in.Resource + "/" + in.Name }

// objectPath captures the cluster, the API path, and within that the resource and the name.
var objectPath = regexp.MustCompile(`^` + eks.EndpointPrefix + `[^/]+/([^/]+)` +
	`(/(?:api/v1|apis/rbac\.authorization\.k8s\.io/v1)/namespaces/kube-system/(configmaps|roles|rolebindings)/([^/]+))$`)

var verbs = map[string]string{
	http.MethodGet:    "get",
	http.MethodPut:    "update",
	http.MethodPatch:  "patch",
	http.MethodDelete: "delete",
}

// Serves reports whether a request is for a cluster's endpoint.
func Serves(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, eks.EndpointPrefix)
}

// Region is that of the cluster that a request is for.
func Region(r *http.Request) string {
	region, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, eks.EndpointPrefix), "/")
	return region
}

// Protocol names each operation by its verb and object, as in "Update aws-auth".
func (s *Service) Protocol() wire.Protocol {
	return protocol{serve: wire.Op(s.serve)}
}

type protocol struct {
	serve wire.Operation
}

func (p protocol) Decode(r *http.Request, body []byte) (wire.Operation, any, error) {
	match := objectPath.FindStringSubmatch(r.URL.Path)
	verb, known := verbs[r.Method]
	if verb == "patch" { // only server-side apply
		known = r.Header.Get("Content-Type") == "application/apply-patch+yaml"
	}
	if match == nil || !known {
		return wire.Operation{}, nil, wire.UnknownOperation(r.Method + " " + r.URL.Path)
	}
	in := &Input{
		Cluster:  match[1],
		Verb:     verb,
		Resource: match[3],
		Name:     match[4],
		request:  r,
		apiPath:  match[2],
		body:     body,
	}
	operation := p.serve
	operation.Name = strings.ToUpper(verb[:1]) + verb[1:] + " " + in.Name
	return operation, in, nil
}

func (protocol) Encode(_ string, output any) wire.Response {
	return wire.NewResponse(http.StatusOK, "application/json", output.(*object).raw)
}

func (protocol) EncodeError(e *core.Error) wire.Response {
	message, _ := json.Marshal(e.Message)
	body := fmt.Appendf(nil, `{"kind":"Status","status":"Failure","code":%d,"message":%s}`, e.Status, message)
	return wire.NewResponse(e.Status, "application/json", body)
}
