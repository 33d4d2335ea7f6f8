package kubernetes

import (
	"cmp"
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
	// Namespace is empty for an object of the whole cluster, and for a list.
	Namespace string

	request *http.Request
	apiPath string // the path without the cluster's endpoint
	body    []byte
}

func (in *Input) key() objectKey {
	return objectKey{resource: in.Resource, namespace: in.Namespace, name: in.Name}
}

// endpointPath captures the cluster and the API path.
var endpointPath = regexp.MustCompile(`^` + eks.EndpointPrefix + `[^/]+/([^/]+)(/.*)$`)

const rbacAPI = `^/apis/rbac\.authorization\.k8s\.io/v1`

// apiPaths each capture the namespace, the resource and the name. Only a list has no name.
var apiPaths = []*regexp.Regexp{
	regexp.MustCompile(`^/api/v1/namespaces/(kube-system)/(configmaps)/([^/]+)$`),
	regexp.MustCompile(rbacAPI + `/namespaces/([^/]+)/(roles|rolebindings)/([^/]+)$`),
	regexp.MustCompile(rbacAPI + `/()(clusterroles|clusterrolebindings)/([^/]+)$`),
	regexp.MustCompile(rbacAPI + `/()(rolebindings|clusterrolebindings)()$`),
}

// parsePath returns what a path names, or nil if the sandbox does not serve it.
func parsePath(path string) *Input {
	endpoint := endpointPath.FindStringSubmatch(path)
	if endpoint == nil {
		return nil
	}
	for _, apiPath := range apiPaths {
		match := apiPath.FindStringSubmatch(endpoint[2])
		if match != nil {
			return &Input{Cluster: endpoint[1], apiPath: endpoint[2], Namespace: match[1], Resource: match[2], Name: match[3]}
		}
	}
	return nil
}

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
	in := parsePath(r.URL.Path)
	verb, known := verbs[r.Method]
	if verb == "patch" { // only server-side apply
		known = r.Header.Get("Content-Type") == "application/apply-patch+yaml"
	}
	if in != nil && in.Name == "" {
		verb = "list"
		known = r.Method == http.MethodGet
	}
	if in == nil || !known {
		return wire.Operation{}, nil, wire.UnknownOperation(r.Method + " " + r.URL.Path)
	}
	in.Verb = verb
	in.request = r
	in.body = body
	operation := p.serve
	operation.Name = strings.ToUpper(verb[:1]) + verb[1:] + " " + cmp.Or(in.Name, in.Resource)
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
