package sandbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// kubePrefix begins the path of a cluster's endpoint; Region and name follow.
const kubePrefix = "/kubernetes/"

var kubePath = regexp.MustCompile(`^` + kubePrefix + `[^/]+/([^/]+)(/(?:api/v1|apis/rbac\.authorization\.k8s\.io/v1)/namespaces/kube-system/(configmaps|roles|rolebindings)/([^/]+))$`)

// KubeInput is the Input of a call to a cluster.
type KubeInput struct {
	Cluster, Verb, Resource, Name string

	request *http.Request
	path    string
	body    []byte
}

type kubeObject struct {
	Metadata struct {
		ResourceVersion string
		Annotations     map[string]string
	}
	Data          map[string]string
	BinaryData    map[string][]byte
	Rules         []struct{ Verbs, Resources, ResourceNames []string }
	Subjects      []kubeSubject
	RoleRef       struct{ Name string }
	Preconditions struct{ ResourceVersion string }

	raw   []byte
	table func() *authTable
}

type kubeSubject struct{ Kind, Name string }

func parseKubeObject(raw []byte) (*kubeObject, error) {
	o := &kubeObject{raw: raw}
	o.table = sync.OnceValue(func() *authTable { return newAuthTable(o.Data) })
	return o, json.Unmarshal(raw, o)
}

// kubernetes is the part of a cluster's API that Stackhand uses: single objects in kube-system.
type kubernetes struct{}

func init() { services["kubernetes"] = kubernetes{} }

func (kubernetes) decode(r *http.Request, body []byte) (operation, any, *Error) {
	m := kubePath.FindStringSubmatch(r.URL.Path)
	verb := map[string]string{http.MethodGet: "get", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete"}[r.Method]
	if m == nil || verb == "" || verb == "patch" && r.Header.Get("Content-Type") != "application/apply-patch+yaml" {
		return operation{}, nil, unknownOperation(r.Method + " " + r.URL.Path)
	}
	o := op((*call).serveKubernetes)
	o.name = strings.ToUpper(verb[:1]) + verb[1:] + " " + m[4]
	return o, &KubeInput{Cluster: m[1], Verb: verb, Resource: m[3], Name: m[4], request: r, path: m[2], body: body}, nil
}

func (kubernetes) encode(_ string, output any) response {
	return newResponse(http.StatusOK, "application/json", output.(*kubeObject).raw)
}

func (kubernetes) encodeError(e *Error) response {
	message, _ := json.Marshal(e.Message)
	return newResponse(e.Status, "application/json", fmt.Appendf(nil, `{"kind":"Status","status":"Failure","code":%d,"message":%s}`, e.Status, message))
}

func kubeError(status int, format string, args ...any) *Error {
	return refuse(status, http.StatusText(status), format, args...)
}

func (c *call) kubeEndpoint(k *cluster) string {
	return c.kubeAddress + kubePrefix + c.in.name + "/" + k.name
}

// unreachable reports whether a request is for a private endpoint.
func (a *Account) unreachable(record Call) bool {
	in, isKube := record.Input.(*KubeInput)
	return isKube && val(a.region(record.Region).clusters[in.Cluster]).Private
}

func (c *call) serveKubernetes(in *KubeInput) (*kubeObject, error) {
	k, err := c.cluster(&in.Cluster)
	if err != nil {
		return nil, err
	}
	if k.Backend != nil {
		return c.forward(k, in)
	}
	caller, err := c.verify(strings.TrimPrefix(in.request.Header.Get("Authorization"), "Bearer "), k.name)
	who, known := c.identify(k, caller)
	key := in.Resource + "/" + in.Name
	current := k.objects[key]
	switch {
	case c.admin: // whoever sets a test up gets in, whatever the test has done to the cluster
	case err != nil || !known:
		return nil, kubeError(http.StatusUnauthorized, "Unauthorized")
	case !k.permits(who, in.Verb, in.Resource, in.Name), in.Verb == "patch" && current == nil && !k.permits(who, "create", in.Resource, in.Name):
		return nil, kubeError(http.StatusForbidden, "%s %q is forbidden: User %q cannot %s resource %[1]q in the namespace \"kube-system\"", in.Resource, in.Name, who.Username, in.Verb)
	}
	if current == nil && in.Verb != "patch" {
		return nil, kubeError(http.StatusNotFound, "%s %q not found", in.Resource, in.Name)
	}
	if in.Verb == "get" {
		return current, nil
	}
	sent, err := parseKubeObject(in.body)
	if err != nil {
		return nil, kubeError(http.StatusBadRequest, "%v", err)
	}
	// Without a version, a write is blind, as on a real server.
	if version := sent.Metadata.ResourceVersion + sent.Preconditions.ResourceVersion; version != "" && version != val(current).Metadata.ResourceVersion {
		return nil, kubeError(http.StatusConflict, "Operation cannot be fulfilled on %s %q: the object has been modified", in.Resource, in.Name)
	}
	if in.Verb == "delete" {
		delete(k.objects, key)
		return current, nil
	}
	return c.store(k, key, sent, in.Verb == "patch")
}

func (c *call) store(k *cluster, key string, sent *kubeObject, merge bool) (*kubeObject, error) {
	if size(sent.Data)+size(sent.BinaryData) > 1<<20 || size(sent.Metadata.Annotations) > 256<<10 {
		return nil, kubeError(http.StatusUnprocessableEntity, "%s is invalid: Too long", key)
	}
	var members, metadata map[string]json.RawMessage
	layers := [][]byte{sent.raw}
	if current := k.objects[key]; merge && current != nil {
		layers = [][]byte{current.raw, sent.raw}
	}
	for _, layer := range layers {
		_ = json.Unmarshal(layer, &members) // it has parsed before
		_ = json.Unmarshal(members["metadata"], &metadata)
	}
	members["metadata"], _ = json.Marshal(with(metadata, "resourceVersion", json.RawMessage(strconv.Quote(strconv.Itoa(c.next())))))
	raw, _ := json.Marshal(members)
	var err error
	k.objects[key], err = parseKubeObject(raw)
	return k.objects[key], err
}

func size[V ~string | ~[]byte](entries map[string]V) (total int) {
	for key, value := range entries {
		total += len(key) + len(value)
	}
	return total
}

// forward passes a request on to a real API server, and remembers the answer for
// State and for the token webhook, which the server calls back meanwhile.
func (c *call) forward(k *cluster, in *KubeInput) (*kubeObject, error) {
	request := in.request.Clone(in.request.Context())
	request.URL.Path, request.RequestURI, request.Body = in.path, "", io.NopCloser(bytes.NewReader(in.body))
	if c.admin {
		request.Header.Del("Authorization") // the backend has an administrator's token
	}
	c.mu.Unlock()
	answer, err := k.Backend.RoundTrip(request)
	var body []byte
	if err == nil {
		body, err = io.ReadAll(answer.Body)
		_ = answer.Body.Close()
	}
	c.mu.Lock()
	if err != nil {
		return nil, err
	}
	if answer.StatusCode/100 != 2 {
		var status struct{ Message string }
		_ = json.Unmarshal(body, &status)
		return nil, kubeError(answer.StatusCode, "%s", status.Message)
	}
	o, err := parseKubeObject(body)
	key := in.Resource + "/" + in.Name
	known, _ := strconv.Atoi(val(k.objects[key]).Metadata.ResourceVersion)
	if version, _ := strconv.Atoi(o.Metadata.ResourceVersion); in.Verb == "delete" {
		delete(k.objects, key)
	} else if version > known {
		k.objects[key] = o
	}
	return o, err
}

func (k *cluster) describe(s State, region string) {
	where := " of " + k.name + " in " + region
	s.add("cluster "+k.name+" in "+region, Traits{"mode": string(k.Mode)})
	for key, o := range k.objects {
		name, isConfigMap := strings.CutPrefix(key, "configmaps/")
		if !isConfigMap {
			continue
		}
		traits := s.add("ConfigMap "+name+where, Traits{})
		maps.Copy(traits, o.Data)
		for annotation, value := range o.Metadata.Annotations {
			traits["annotation "+annotation] = value
		}
	}
	if auth := k.objects["configmaps/aws-auth"]; auth != nil {
		for _, row := range auth.table().rows {
			s.add("aws-auth row "+row.RoleARN+where, Traits{"access": fmt.Sprintf("%s %v", row.Username, row.Groups)})
		}
		for _, account := range auth.table().accounts {
			s.add("aws-auth account "+account+where, Traits{})
		}
	}
	for arn, e := range k.entries {
		access := fmt.Sprintf("%s %v", *e.Username, e.KubernetesGroups)
		if *e.Type != "STANDARD" {
			access = *e.Type
		}
		for _, policy := range sortedKeys(e.policies) {
			access += " " + policy[strings.LastIndex(policy, "/")+1:]
		}
		traits := s.add("access entry "+arn+where, Traits{"access": access})
		for key, value := range e.Tags {
			traits["tag "+key] = value
		}
	}
}

// never is how long a call to a private endpoint waits.
const never = 1000 * time.Hour
